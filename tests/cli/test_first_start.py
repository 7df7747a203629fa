"""What `toolrouter serve` says and answers when its models cannot be had."""

import httpx
import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.support import chat, command, free_port, running, serve_process, wait_until

WITHOUT_MODEL = "Until the model works, answers are quoted and visitors choose with buttons."


def empty_caches(folder, hub):
    caches = dict.fromkeys(("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"), str(folder / "cache"))
    return caches | {"HF_ENDPOINT": hub, "HF_HUB_OFFLINE": "0"}


def log_of_demo(folder, awaited, *flags):
    """The log with no network, once it has the awaited texts and a visitor has been helped."""
    env, log = empty_caches(folder, f"http://127.0.0.1:{free_port()}"), folder / "log"
    with log.open("w") as file, serve_process(*flags, cwd=folder, env=env, stderr=file) as (url, _):
        wait_until(lambda: all(text in log.read_text() for text in awaited))
        wait_until(lambda: not httpx.get(f"{url}/agent/health").json()["indexing"])
        done = chat(url, "can I cancel my order?")[-1]
        assert done["refs"][0]["url"] == "/orders#cancel"
        assert done["choices"][0]["tool"] == "cancel_order"
    return log.read_text()


async def provider(request):
    if request.headers["Authorization"] != "Bearer right-key":
        return JSONResponse({"error": {"message": "Incorrect API key: wrong-key"}}, 401)
    if request.method == "GET":
        return JSONResponse({"data": [{"id": "large"}]})
    return JSONResponse({"error": {"message": "No such model", "code": "model_not_found"}}, 404)


def test_with_no_network_it_says_how_to_supply_each_model(tmp_path):
    log = log_of_demo(tmp_path, [WITHOUT_MODEL, "Cannot load the embedder"])
    assert "set `model` to a GGUF file" in log and "set `embedder` to that folder" in log
    assert "Trying" not in log and "left out" not in log


def test_with_no_model_it_says_who_decides(tmp_path):
    log = log_of_demo(tmp_path, ["There is no model"], "--model", "none", "--embedder", "none")
    assert "There is no model, so visitors choose with buttons." in log


@pytest.mark.parametrize(
    ("model", "key", "remedy"),
    [("large", "wrong-key", "Check `model_key`"), ("lrage", "right-key", "Set `model` to a name")],
)
def test_a_wrong_key_or_name_is_reported_before_any_question(tmp_path, model, key, remedy):
    app = Starlette(routes=[Route("/{path:path}", provider, methods=["GET", "POST"])])
    with running(app) as url:
        flags = ["--model-url", f"{url}/v1", "--model", model, "--model-key", key]
        log = log_of_demo(tmp_path, [remedy, WITHOUT_MODEL], "--embedder", "none", *flags)
    assert key not in log


def test_an_embedder_that_cannot_be_converted_is_refused_before_its_weights(tmp_path):
    requested = []

    async def hub(request):
        requested.append(name := request.url.path.rpartition("/")[2])
        if name not in ("config.json", "model.safetensors", "tokenizer.json"):
            return Response(status_code=404)
        headers = {"X-Repo-Commit": "0" * 40, "ETag": '"1"'}
        return JSONResponse({"model_type": "mistral"}, headers=headers)

    with running(Starlette(routes=[Route("/{path:path}", hub)])) as url:
        line = ["search", "refund", "--demo", "on", "--embedder", "acme/huge"]
        ended = command(*line, cwd=tmp_path, env=empty_caches(tmp_path, url))
    assert "it has no ONNX file" in ended.stderr
    assert "config.json" in requested and "model.safetensors" not in requested
