"""Embedders as their makers publish them."""

import json
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub.errors import LocalEntryNotFoundError

from toolrouter.knowledge.encoders import POOLING, Embedder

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


def test_a_network_failure_is_not_taken_for_a_missing_file(monkeypatch):
    asked = []

    def download(repository, name):
        asked.append(name)
        if name == POOLING:
            raise LocalEntryNotFoundError("No connection")
        return name

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(LocalEntryNotFoundError):
        Embedder("acme/embedder")
    assert "tokenizer.json" not in asked  # It would mark the download as complete.
