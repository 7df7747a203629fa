"""Embedders as their makers publish them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from starlette.applications import Starlette
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from tests.support import running
from toolrouter.search.encoders import POOLING, Embedder

SMALL = "Xenova/all-MiniLM-L6-v2"


def published(name, files):
    """A folder with a small model as plain ONNX, and these files beside it."""
    Embedder(SMALL)
    for source, target in (
        ("onnx/model_quantized.onnx", "onnx/model.onnx"),
        ("tokenizer.json",) * 2,
    ):
        Path(name, target).parent.mkdir(parents=True, exist_ok=True)
        Path(name, target).symlink_to(huggingface_hub.try_to_load_from_cache(SMALL, source))
    for file, content in files.items():
        Path(name, file).parent.mkdir(exist_ok=True)
        Path(name, file).write_text(json.dumps(content))
    return Embedder(name)


def test_onnx_beside_a_checkpoint_pooling_and_prefixes():
    both = published("both", {"config.json": {"model_type": "mpnet"}, "model.safetensors": ""})
    older = published("older", {POOLING: {"pooling_mode_cls_token": True}})
    newer = published("newer", {POOLING: {"pooling_mode": "cls"}})
    assert np.array_equal(newer.embed(["tea"]), older.embed(["tea"]))
    assert not np.allclose(newer.embed(["tea"]), both.embed(["tea"]), atol=0.01)
    e5 = published("e5-small-v2", {})
    assert np.array_equal(e5.embed(["tea"]), both.embed(["query: tea"]))
    assert np.array_equal(e5.embed(["tea"], "passage"), both.embed(["passage: tea"]))


@pytest.mark.parametrize(
    ("status", "headers", "loads"),
    [(404, {"X-Error-Code": "EntryNotFound"}, True), (404, {}, True), (403, {}, False)],
    ids=["the hub", "a mirror", "a proxy's refusal"],
)
def test_only_a_404_means_that_a_file_is_absent(tmp_path, status, headers, loads):
    cached = Embedder(SMALL) and huggingface_hub.try_to_load_from_cache(SMALL, "config.json")

    def serve(request):
        file = Path(cached).parent / request.path_params["name"]
        if not file.exists():
            return Response(status_code=status, headers=headers)
        return FileResponse(file, headers={"X-Repo-Commit": "1" * 40})

    load = "from toolrouter.search.encoders import Embedder; print(Embedder('acme/small').size)"
    with running(Starlette(routes=[Route("/acme/small/resolve/{_}/{name:path}", serve)])) as url:
        empty = os.environ | {"HF_ENDPOINT": url, "HF_HUB_CACHE": str(tmp_path / "hub")}
        child = subprocess.run([sys.executable, "-c", load], env=empty, capture_output=True)
    assert child.stdout.split() == [b"384"] * loads, child.stderr
    # The tokenizer would mark the download as complete.
    assert bool([*tmp_path.rglob("tokenizer.json")]) == loads
