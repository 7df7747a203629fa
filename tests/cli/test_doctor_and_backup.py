"""`doctor` and `backup`."""

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.cli.running import output_of
from tests.ops.parts import REFUNDS, ModelServer, flags, nginx
from tests.support import ScriptedModel, command, free_port, make_service, running, serving
from toolrouter.models import Speed

TOOLS = '''
from toolrouter import Visitor, tool

@tool
def balance(visitor: Visitor) -> str:
    """Look up the balance."""
'''


def test_a_healthy_site_passes_and_ask_writes_no_request_log(tmp_path):
    command("index", *flags(tmp_path))
    asked = command("ask", REFUNDS, *flags(tmp_path))
    assert asked.returncode == 0
    assert "kind=" not in asked.stderr
    with ModelServer(pause=0.01) as model:
        status, text = output_of("doctor", *flags(tmp_path, model_url=model.url))
    assert status == 0
    assert "ok Index 5 pages" in text
    assert "Model scripted reads" in text
    assert "Decider scripted counts as small (its size is unknown" in text
    assert "visitors choose with buttons" in text


def test_a_hosted_model_decides_needs_no_examples_and_is_timed_on_a_full_prompt(tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS)
    with ModelServer() as model:
        line = flags(tmp_path, model_url=model.url, model_key="a-key", tools="tools.py")
        _, text = output_of("doctor", *line)
    assert "counts as capable (it is served behind a key), so the model decides" in text
    assert "ok Model scripted answered from 12,000 characters" in text
    assert "no examples" not in text


def test_each_fault_comes_with_what_to_change(tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS)
    nobody = f"127.0.0.1:{free_port()}"
    settings = {"model_url": f"http://{nobody}/v1", "redis_url": f"redis://{nobody}"}
    status, text = output_of(
        "doctor", *flags(tmp_path, sources="gone", tools="tools.py", **settings)
    )
    assert status == 1
    for advice in (
        "FAIL Index gone does not exist",
        "Run `toolrouter index",
        "Set `identity_secret`",
        "balance has no examples",
        "FAIL Redis",
        f"FAIL Model The model server at http://{nobody}",
    ):
        assert advice in text


def test_each_server_and_the_larger_model_are_tried_for_real(tmp_path):
    async def complete(request):
        if (await request.json())["model"] == "big":
            return JSONResponse({"error": {"code": "model_not_found", "message": "No"}}, 404)
        return JSONResponse({"choices": [{"message": {"content": "Hello."}}]})

    app = Starlette(routes=[Route("/chat/completions", complete, methods=["POST"])])
    with running(app) as url:
        line = flags(tmp_path, model_url=url, model="small")
        _, text = output_of("doctor", *line, "--model-url", f"http://127.0.0.1:{free_port()}")
        assert "warn Model small does not decide in JSON" in text
        assert "FAIL Model" in text.partition("JSON")[2]
        assert "Set `model` to a name" in output_of("doctor", *line, "--large-model", "big")[1]


MISCONFIGURED = {  # Edits to the nginx recipe, the path given to `doctor`, and its advice.
    "it buffers and compresses": (
        {"proxy_buffering off;": "proxy_ignore_headers X-Accel-Buffering;", "gzip off;": ""},
        "/agent/widget.js",
        "FAIL Streaming Events are held back",
    ),
    "it is not trusted": (
        {"proxy_cache off;": "proxy_bind 127.0.0.9;"},
        "",
        "FAIL Proxy All visitors share the proxy's quota. Add its address to `trusted_proxies`",
    ),
    "it names no visitor": (
        {"proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;": ""},
        "/agent",
        "Have it send `X-Forwarded-For`",
    ),
    "it has no such rule": ({}, "/elsewhere", "it answers 404"),
}


@pytest.mark.parametrize(("changes", "path", "advice"), MISCONFIGURED.values(), ids=MISCONFIGURED)
def test_a_misconfigured_proxy_is_diagnosed(tmp_path, changes, path, advice):
    with serving(make_service(tmp_path)) as url, nginx(tmp_path, url, changes=changes) as public:
        # It times a stream, which a stall of this machine can upset once.
        assert any(
            advice in output_of("doctor", public + path, *flags(tmp_path))[1] for _ in range(3)
        )


def test_a_running_services_slow_model_and_failed_refresh_are_reported(tmp_path):
    model = ScriptedModel()
    model.speed = Speed(read=10, write=2)
    (tmp_path / "empty").mkdir()
    with serving(make_service(tmp_path, model, sources=["empty"])) as url:
        _, text = output_of("doctor", url, *flags(tmp_path))
    assert "warn Model scripted reads 10 and writes 2.0 tokens a second: about 40.0 s" in text
    assert "warn Index The last refresh of" in text
    assert "warn Health The service reports trouble with `refresh`" in text
    assert "Proxy" not in text


def test_a_backup_overwrites_nothing_and_leaves_no_partial_file(tmp_path):
    (tmp_path / "copies").mkdir()
    status, text = output_of("backup", "copies", "--data", "data")
    assert status == 2 and "no database" in text
    make_service(tmp_path)
    assert output_of("backup", "copies", "--data", "data")[0] == 0
    (copy,) = (tmp_path / "copies").iterdir()
    status, text = output_of("backup", copy, "--data", "data")
    assert status == 2 and "exists" in text
    status, text = output_of("backup", "missing/copy.db", "--data", "data")
    assert status == 1 and "folder exists, has room and is writable by this user" in text

    (tmp_path / "broken").mkdir()
    whole = copy.read_bytes()
    (tmp_path / "broken/toolrouter.db").write_bytes(whole[:8192].ljust(len(whole), b"x"))
    status, text = output_of("backup", "copies/second.db", "--data", "broken")
    assert status == 1 and "database is sound" in text
    assert list((tmp_path / "copies").iterdir()) == [copy]


@pytest.mark.parametrize(("answers", "verdict"), [("auto", "ok"), ("written", "warn")])
def test_a_slow_model_is_no_fault_where_pages_are_quoted(tmp_path, answers, verdict):
    model = ScriptedModel()
    model.speed = Speed(read=50, write=2)
    with serving(make_service(tmp_path, model)) as url:
        _, text = output_of("doctor", url, *flags(tmp_path, answers=answers))
    assert f"{verdict} Model scripted reads 50" in text
    assert ("quoted, as intended" in text) == (answers == "auto")


def test_an_encoder_that_cannot_be_fetched_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    done = command("doctor", *flags(tmp_path, embedder="auto"))
    assert "warn Search Cannot load the embedder ibm-granite/" in " ".join(done.stdout.split())
    assert done.returncode == 0
