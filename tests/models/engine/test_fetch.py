"""Choosing, downloading and converting, against a hub of our own."""

import asyncio
import hashlib
import json
import logging
import os

import gguf
import numpy as np
import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from tests.admin.console.owner import console, text_of
from tests.models.ollama import smallest_gguf
from tests.models.scripted import started, until
from tests.support import free_port, running
from toolrouter.config import Settings
from toolrouter.errors import ModelError
from toolrouter.machine import cores, free_memory
from toolrouter.models.engine.convert import convert
from toolrouter.models.engine.embedded import Embedded
from toolrouter.models.engine.fetch import fetch
from toolrouter.models.engine.process import obtain
from toolrouter.models.engine.table import MB, TABLE, choices, named

pytestmark = pytest.mark.anyio


@pytest.fixture
def cache(monkeypatch, tmp_path):
    """An empty cache. Gives the path of the smallest model, in the real one."""
    real = smallest_gguf()
    for name in ("HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / "cache"))
    return real


@pytest.fixture
def hub(cache, monkeypatch):
    """Serves `hub.files`, a map from repository to the bytes of its one GGUF file."""

    async def stalling(data):
        yield data[: len(data) // 2]
        await asyncio.sleep(600)

    async def breaking(data):
        yield data[: len(data) // 2]
        raise ConnectionError

    async def route(request):
        app.state.requests.append((request.method, path := request.url.path))
        data = next((data for name, data in app.state.files.items() if name in path), None)
        if app.state.stall and request.method == "GET" and path.endswith(".gguf"):
            return StreamingResponse(stalling(data), headers={"Content-Length": str(len(data))})
        if app.state.outage and request.method == "GET" and path.endswith(".gguf"):
            if "range" in request.headers:
                return Response(status_code=503)
            return StreamingResponse(breaking(data), headers={"Content-Length": str(len(data))})
        if data is None:
            return Response(status_code=403)
        if path.startswith("/api/"):
            size = app.state.listed_size or len(data)
            siblings = [{"rfilename": name, "size": size} for name in app.state.names]
            return JSONResponse({"id": "a/b", "siblings": siblings})
        headers = {"X-Repo-Commit": "0" * 40, "Content-Length": str(len(data))}
        headers["ETag"] = f'"{hashlib.sha256(data).hexdigest()}"'
        if wanted := request.headers.get("range"):
            start = int(wanted.removeprefix("bytes=").rstrip("-"))
            app.state.resumed_at.append(start)
            part = {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"}
            return Response(data[start:], 206, part)
        if request.method == "GET" and app.state.cut:
            return Response(data[:4])
        return Response(data if request.method == "GET" else b"", headers=headers)

    app = Starlette(routes=[Route("/{path:path}", route)])
    app.state.files, app.state.requests, app.state.cut = {}, [], False
    app.state.names = ["README.md", "model-f16.gguf", "model-q4_k_m.gguf", "model-q8_0.gguf"]
    app.state.stall, app.state.resumed_at = False, []
    app.state.listed_size, app.state.outage = None, False
    with running(app) as url:
        monkeypatch.setenv("HF_ENDPOINT", url)
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield app.state


async def test_auto_walks_down_the_table_and_then_starts_without_the_hub(
    hub, cache, monkeypatch, caplog
):
    caplog.set_level(logging.INFO, "toolrouter")
    monkeypatch.setattr("toolrouter.models.engine.embedded.free_memory", lambda: 8000 * MB)
    hub.files = {TABLE[1].source: cache.read_bytes()}
    for first in (True, False):
        hub.requests.clear()
        async with started(Embedded(Settings(threads=1, context_size=512))) as model:
            assert (model.state, model.name) == ("ready", TABLE[1].name)
        assert any(TABLE[0].name in path for _, path in hub.requests) == first
        assert any(f"{TABLE[1].name}-GGUF/resolve" in path for _, path in hub.requests) == first
    assert hub.requests == []
    assert caplog.messages.count(f"Trying {TABLE[1].name} instead.") == 1

    assert not TABLE[0].is_retry_due()
    os.utime(TABLE[0].file().with_suffix(".failed"), (1, 1))
    assert TABLE[0].is_retry_due()
    TABLE[1].file().unlink()


async def test_a_cut_download_leaves_no_model_and_two_processes_share_the_next(hub):
    hub.files, hub.cut, entry = {"acme/tiny": b"GGUF and the rest"}, True, named("acme/tiny")
    with pytest.raises(ModelError, match="Cannot download the language model acme/tiny"):
        await obtain(entry)
    assert not entry.file().exists()

    hub.cut, hub.requests = False, []
    for file in await asyncio.gather(obtain(entry), obtain(entry)):
        assert file.read_bytes() == b"GGUF and the rest"
    downloads = [path for method, path in hub.requests if method == "GET" and "gguf" in path]
    assert downloads == ["/acme/tiny/resolve/main/model-q4_k_m.gguf"]


@pytest.mark.parametrize("damaged", [False, True])
async def test_a_download_says_what_it_is_and_resumes_after_a_kill(damaged, hub, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    data = b"GGUF" + np.random.default_rng(0).bytes(20 * MB - 4)
    hub.files, hub.stall = {"acme/tiny": data}, True
    with console(tmp_path, Embedded(Settings(model="acme/tiny"))) as owner:
        await until(lambda: "Downloaded 50% of 20 MB" in caplog.text)
        assert "Downloaded: 50%" in text_of(owner.get("/admin"))
    assert "Downloading the language model acme/tiny (20 MB)" in caplog.text
    (partial,) = named("acme/tiny").file().parent.rglob("*.incomplete")
    if damaged:
        partial.write_bytes(bytes(10 * MB))
    hub.stall = False
    assert (await obtain(named("acme/tiny"))).read_bytes() == data
    assert (hub.resumed_at, partial.exists()) == ([10 * MB], False)


async def test_auto_resumes_after_an_outage_and_takes_no_lesser_model(hub, cache, monkeypatch):
    monkeypatch.setattr("toolrouter.models.engine.embedded.free_memory", lambda: 8000 * MB)
    monkeypatch.setattr("toolrouter.models.engine.embedded.RETRY_PAUSES", (0.5, 0.5))
    hub.files, hub.outage = {"-Instruct": cache.read_bytes()}, True
    async with started(Embedded(Settings(threads=1, context_size=512))) as model:
        assert (model.state, "the hub answered 503" in model.problem) == ("down", True)
        hub.outage = False
        await until(lambda: model.state == "ready")
        assert model.name == TABLE[0].name
    assert hub.resumed_at[0] > 50 * MB
    assert not any(other.name in path for other in TABLE[1:] for _, path in hub.requests)
    TABLE[0].file().unlink()


async def test_a_checkpoint_of_another_family_is_refused_before_its_weights_are_fetched(hub):
    hub.names = ["config.json", "model.safetensors", "tokenizer.json"]
    hub.files = {"config.json": b'{"model_type": "smollm3"}', "acme/other": b"weights"}
    with pytest.raises(ModelError, match=r"Cannot convert acme/other.*GGUF file or repository"):
        await obtain(named("acme/other"))
    fetched = [path for method, path in hub.requests if method == "GET" and "/resolve/" in path]
    assert fetched == ["/acme/other/resolve/main/config.json"]


async def test_a_model_larger_than_the_disk_is_not_fetched(hub):
    hub.files, hub.listed_size = {"acme/huge": b"GGUF"}, 2**60
    with pytest.raises(ModelError, match="MB of disk"):
        await obtain(named("acme/huge"))
    assert not any("/resolve/" in path for _, path in hub.requests)


async def test_nothing_is_fetched_for_an_engine_that_cannot_run(hub, tmp_path, monkeypatch):
    (tmp_path / "xllamacpp.py").write_text("raise ImportError('libgomp.so.1: no such file')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(ModelError, match="apt install libgomp1"):
        await obtain(named("acme/tiny"))
    assert hub.requests == []


async def test_without_a_network_it_says_once_how_to_supply_a_model(cache, monkeypatch, caplog):
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setattr("toolrouter.models.engine.embedded.free_memory", lambda: 900 * MB)
    async with started(Embedded(Settings())) as model:
        assert model.state == "down"
    assert caplog.messages == [model.problem]
    assert model.problem.startswith("Cannot download the language model")
    assert TABLE[3].name in model.problem and "set `model` to a GGUF file" in model.problem


async def test_a_split_model_is_taken_whole_and_not_the_two_bit_file(hub):
    shards = {f"m-q4_k_m-0000{n}-of-00002.gguf": b"GGUF %d" % n for n in (1, 2)}
    hub.names, hub.files = ["m-q2_k.gguf", *shards], shards | {"acme/split": b"two bits"}
    first = await obtain(named("acme/split"))
    assert {file.name: file.read_bytes() for file in first.parent.glob("*.gguf")} == shards
    assert first.name == min(shards) == named(str(first.parent)).file().name


@pytest.mark.parametrize(
    ("megabytes", "first"), [(2200, TABLE[0]), (700, TABLE[3]), (400, TABLE[4]), (200, None)]
)
async def test_auto_takes_what_fits(megabytes, first, cache):
    assert next(iter(choices(megabytes * MB, 4096)), None) == first


CONTAINERS = {
    "cgroup 2": {
        "proc/self/cgroup": "0::/site/web",
        "sys/fs/cgroup/site/web/memory.max": "max",
        "sys/fs/cgroup/site/memory.max": "9000",
        "sys/fs/cgroup/site/memory.current": "5000",
        "sys/fs/cgroup/site/memory.stat": "anon 4000\ninactive_file 1000",
        "sys/fs/cgroup/site/cpu.max": "150000 100000",
    },
    "cgroup 1": {
        "proc/self/cgroup": "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": "9000",
        "sys/fs/cgroup/memory/memory.usage_in_bytes": "5000",
        "sys/fs/cgroup/memory/memory.stat": "total_inactive_file 1000",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "50000",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000",
    },
}


@pytest.mark.parametrize("files", CONTAINERS.values(), ids=CONTAINERS)
async def test_container_limits_count(files, tmp_path):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert (free_memory(tmp_path), cores(tmp_path)) == (5000, 1)


WEIGHTS = np.random.default_rng(0).normal(size=(512, 512)).astype("<f2")


@pytest.fixture
def checkpoint(tmp_path):
    """One tensor of a one-layer model with eight heads."""
    (folder := tmp_path / "checkpoint").mkdir()
    sizes = {"hidden_size": 512, "intermediate_size": 512, "max_position_embeddings": 64}
    counts = {"num_hidden_layers": 1, "num_attention_heads": 8, "vocab_size": 3}
    config = {"model_type": "llama", "rms_norm_eps": 1e-5, "rope_theta": 1e4} | sizes | counts
    vocabulary = {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}
    tokenizer = {"pre_tokenizer": {"type": "Digits"}, "model": vocabulary, "added_tokens": []}
    tensor = {"dtype": "F16", "shape": WEIGHTS.shape, "data_offsets": [0, WEIGHTS.nbytes]}
    header = json.dumps({"model.layers.0.self_attn.q_proj.weight": tensor}).encode()
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    data = len(header).to_bytes(8, "little") + header + WEIGHTS.tobytes()
    (folder / "model.safetensors").write_bytes(data)
    return folder


@pytest.mark.parametrize(("kind", "error"), [("Q8_0", 0.006), ("Q4_K", 0.075), ("Q4_0", 0.09)])
async def test_conversion_keeps_the_weights(kind, error, checkpoint, tmp_path):
    convert(checkpoint, tmp_path / "out.gguf", kind)
    (tensor,) = gguf.GGUFReader(tmp_path / "out.gguf").tensors
    assert (tensor.name, tensor.tensor_type.name) == ("blk.0.attn_q.weight", kind)
    order = [head * 64 + half * 32 + n for head in range(8) for n in range(32) for half in (0, 1)]
    assert np.std(gguf.dequantize(tensor.data, tensor.tensor_type) - WEIGHTS[order]) < error


DAMAGE = {
    "cut short": ("model.safetensors", lambda data: data[:-9], "cut short"),
    "a git-lfs pointer": ("model.safetensors", lambda data: b"version 1\n", "not in safetensors"),
    "broken JSON": ("tokenizer.json", lambda data: data[:9], "damaged"),
    "another family": ("config.json", lambda data: data.replace(b"llama", b"gpt2"), "GGUF file"),
}


@pytest.mark.parametrize(("name", "damage", "cause"), DAMAGE.values(), ids=DAMAGE)
async def test_a_bad_checkpoint_leaves_no_model(name, damage, cause, checkpoint, cache):
    whole = (checkpoint / name).read_bytes()
    (checkpoint / name).write_bytes(damage(whole))
    with pytest.raises(ModelError, match=cause):
        fetch(entry := named(str(checkpoint)))
    assert not entry.file().exists()
    (checkpoint / name).write_bytes(whole)
    assert fetch(entry).read_bytes().startswith(b"GGUF")
