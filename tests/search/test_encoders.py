"""Embedders as their makers publish them."""

import json
import logging
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from starlette.applications import Starlette
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from tests.search.sites import index, pages_for
from tests.support import PAGES, command, running
from toolrouter.errors import ToolrouterError
from toolrouter.search import loader
from toolrouter.search.download import MODULES, POOLING, PROMPTS, model_folder
from toolrouter.search.encoders import Embedder
from toolrouter.search.tokenizer import HubTokenizer, load_tokenizer

SMALL = loader.ENGLISH
WEIGHTS = "onnx/model_quantized.onnx"


def published(name, files, weights="onnx/model.onnx"):
    """A folder with a small model as plain ONNX, and these files beside it."""
    for source, target in (
        (WEIGHTS, weights),
        ("tokenizer.json",) * 2,
    ):
        Path(name, target).parent.mkdir(parents=True, exist_ok=True)
        Path(name, target).symlink_to(model_folder(SMALL) / source)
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
    e5 = published("intfloat_e5-small-v2", {})
    assert np.array_equal(e5.embed(["tea"]), both.embed(["query: tea"]))
    assert np.array_equal(e5.embed(["tea"], "passage"), both.embed(["passage: tea"]))


def test_prompts_and_the_last_token_are_read_and_a_lone_int8_file_loads():
    plain = published("plain", {}, "onnx/model_quint8_avx2.onnx")
    prompted = published(
        "prompted", {PROMPTS: {"prompts": {"query": "Find: ", "document": "Is: "}}}
    )
    assert np.array_equal(prompted.embed(["tea"]), plain.embed(["Find: tea"]))
    assert np.array_equal(prompted.embed(["tea"], "passage"), plain.embed(["Is: tea"]))
    last = published("last", {POOLING: {"pooling_mode_lasttoken": True, "include_prompt": True}})
    assert not np.allclose(last.embed(["tea"]), plain.embed(["tea"]), atol=0.01)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({MODULES: [{"type": "sentence_transformers.models.Dense"}]}, "Dense is not supported"),
        ({POOLING: {"pooling_mode_max_tokens": True}}, "pooling by max is not supported"),
    ],
)
def test_a_model_that_would_give_worse_vectors_is_refused(files, cause):
    with pytest.raises(ToolrouterError, match=cause):
        published("odd", files)


def test_the_converted_embedder_gives_the_checkpoints_similarities():
    """The expected cosines are from PyTorch. The long text reaches past the attention's window."""
    embedder = loader.load_embedder(loader.MULTILINGUAL)
    long = "Parcels leave the warehouse at noon. " * 20 + "Refunds take five days."
    first, *others = embedder.embed(["how do I get my money back", "退款需要多久", "Anhang", long])
    assert np.allclose(np.array(others) @ first, [0.851, 0.718, 0.82], atol=0.01)
    assert embedder.multilingual and not loader.load_embedder(SMALL).multilingual


def test_both_tokenizers_give_the_same_ids():
    file = model_folder(loader.MULTILINGUAL) / "tokenizer.json"
    light, reference = load_tokenizer(file), HubTokenizer(file)
    assert not isinstance(light, HubTokenizer)
    for text in (*PAGES.values(), "Größe: 1234 µm\n\n\tx_y = don't 🙂 किताब", "word " * 999, ""):
        assert light.encode([text]) == reference.encode([text])


class Hub:
    """A model hub with the small model, which a new process downloads into an empty cache."""

    def __init__(self, tmp_path, status=404, headers=None):
        self.cache, self.ranges, self.extra = tmp_path / "cache", [], {}
        self.breaks_at = None
        self._absent = Response(status_code=status, headers=headers)

    def serve(self, request):
        name, commit = request.path_params["name"], {"X-Repo-Commit": "1" * 40}
        file = self.extra.get(name, model_folder(SMALL) / name)
        if not file.exists():
            return self._absent
        if name == WEIGHTS and request.method == "GET":
            self.ranges.append(request.headers.get("range"))
            if self.breaks_at:
                return Response(file.read_bytes()[: self.breaks_at], headers=commit)
        return FileResponse(file, headers=commit)

    def load(self):
        script = (
            "import logging; logging.basicConfig(level='INFO');"
            "from toolrouter.search.encoders import Embedder; print(Embedder('acme/small').size)"
        )
        routes = [Route("/acme/small/resolve/{_}/{name:path}", self.serve)]
        with running(Starlette(routes=routes)) as url:
            own = {"HF_ENDPOINT": url, "XDG_CACHE_HOME": str(self.cache), "HF_HUB_CACHE": "hub"}
            line = [sys.executable, "-c", script]
            return subprocess.run(line, env=os.environ | own, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("status", "headers", "loads"),
    [(404, {"X-Error-Code": "EntryNotFound"}, True), (404, {}, True), (403, {}, False)],
    ids=["the hub", "a mirror", "a proxy's refusal"],
)
def test_only_a_404_means_that_a_file_is_absent(tmp_path, status, headers, loads):
    child = Hub(tmp_path, status, headers).load()
    assert child.stdout.split() == ["384"] * loads, child.stderr
    assert ("the hub answered 403" in child.stderr) != loads
    # The tokenizer would mark the download as complete.
    assert bool([*tmp_path.rglob("tokenizer.json")]) == loads


def test_a_broken_download_is_logged_and_resumed_with_the_graphs_second_file(tmp_path):
    hub = Hub(tmp_path)
    hub.breaks_at, hub.extra = 1_000_000, {f"{WEIGHTS}_data": Path(__file__)}
    assert "DownloadError" in hub.load().stderr
    hub.breaks_at = None
    child = hub.load()
    assert (child.stdout, hub.ranges) == ("384\n", [None, "bytes=1000000-"])
    assert f"{WEIGHTS} (22 MB)" in child.stderr
    assert [*hub.cache.rglob("*.onnx_data")]


def test_with_no_network_words_are_searched_and_the_remedy_is_named(tmp_path):
    index(tmp_path, PAGES)
    empty = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": "hub", "XDG_CACHE_HOME": str(tmp_path / "none")}
    done = command("search", "voucher", "--data", tmp_path / "data", env=empty)
    assert (done.returncode, "reissued at once" in done.stdout) == (0, True)
    assert "set `embedder` to that folder" in done.stderr


def test_a_named_folder_without_a_model_is_an_error(tmp_path):
    site = index(tmp_path, PAGES, embedder=str(tmp_path))
    with pytest.raises(ToolrouterError, match=r"Cannot load the embedder .* holds none of"):
        site.load()
    assert pages_for(site, "voucher") == ["refunds.md"]


@pytest.mark.parametrize(
    ("free_mb", "page", "loaded"),
    [
        (700, "zh/refunds.md", loader.MULTILINGUAL),
        (400, "refunds.md", SMALL),
        (400, "zh/refunds.md", None),
        (100, "refunds.md", None),
    ],
)
def test_free_memory_and_the_pages_decide(tmp_path, monkeypatch, caplog, free_mb, page, loaded):
    monkeypatch.setattr(loader, "free_memory", lambda: free_mb * 10**6)
    site = index(tmp_path, {page: PAGES[page]}, embedder="auto")
    with caplog.at_level(logging.INFO):
        site.load()
    assert (site.embedder and site.embedder.name) == loaded
    assert (loaded or f"{free_mb} MB of memory are free") in caplog.text
    assert "network" not in site.loader.problem
    site.answer("São Paulo 退款 ツ")
    assert not site.loader.is_due()
