"""The files in docs/deploy, run by the programs that they are for."""

import json
import os
import subprocess
import sys

import httpx
import pytest
from websockets.asyncio.client import connect

from tests.cli.running import output_of
from tests.cli.test_serve import frames
from tests.ops.parts import (
    ANSWER,
    DEPLOY,
    REFUNDS,
    ModelServer,
    Visit,
    address,
    caddy,
    flags,
    nginx,
    program,
    until,
    variant,
)
from tests.support import (
    checked,
    free_port,
    make_service,
    serve_process,
    serving,
    settled,
)
from toolrouter.config import load

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backend")
    with ModelServer() as model:
        line = flags(folder, model_url=model.url, quota="3/hour", admin_token="t" * 20)
        with serve_process(*line) as (url, _):
            settled(url)
            yield url, model


PROXIES = {
    "nginx": lambda folder, url: (nginx(folder, url), ""),
    "nginx under a path": lambda folder, url: (nginx(folder, url, "nginx-subpath.conf"), "/help"),
    "Caddy": lambda folder, url: (caddy(folder, {"127.0.0.1:8000": url}), ""),
}


@pytest.mark.parametrize("name", PROXIES)
async def test_a_proxy_streams_tells_visitors_apart_and_hides_the_owners_routes(
    tmp_path, backend, name
):
    (url, model), n = backend, 10 * list(PROXIES).index(name)
    proxy, path = PROXIES[name](tmp_path, url)
    with proxy as origin:
        public, model.held = origin + path, True
        page = {"Origin": origin, "Accept-Encoding": "gzip"}
        visit = Visit(public, variant(n), address(n), page).start()
        await until(lambda: visit.has("delta"))  # While the model still holds back the rest.
        model.held = False
        assert checked((await visit.task).events)[-1]["text"] == ANSWER

        model.held, abandoned = True, model.abandoned
        await Visit(public, variant(n + 1), address(n)).run(leave_after=3)
        await until(lambda: model.abandoned > abandoned)
        model.held = False

        forged = ({"X-Forwarded-For": f"192.0.2.{k}"} for k in range(2))
        visits = [await Visit(public, REFUNDS, address(n), headers).run() for headers in forged]
        assert [visit.status for visit in visits] == [200, 429]

        source = address(n + 1), 0
        async with connect(f"ws{public[4:]}/ws/chat", origin=origin, local_addr=source) as socket:
            await socket.send(json.dumps({"q": REFUNDS}))
            assert (await frames(socket))[-1]["text"] == ANSWER

        async with httpx.AsyncClient(base_url=public, timeout=60) as client:
            assert (await client.get("/agent/widget.js")).status_code == 200
            for private in ("/metrics", "/admin", "/debug/tool/run"):
                assert (await client.get(private)).status_code == 404


def test_the_doctor_passes_the_recipe(tmp_path, backend):
    with nginx(tmp_path, backend[0], "nginx-subpath.conf") as origin:
        # It times a stream, which a stall of this machine can upset once.
        reports = (output_of("doctor", f"{origin}/help/", *flags(tmp_path)) for _ in range(5))
        assert any(status == 0 and "ok Streaming" in text for status, text in reports)


async def test_the_compose_proxy_skips_a_dead_process(tmp_path, backend):
    upstreams = {"one:8000": f"http://127.0.0.1:{free_port()}", "two:8000": backend[0]}
    with caddy(tmp_path, upstreams, "compose.Caddyfile") as public:
        async with httpx.AsyncClient(base_url=public, timeout=60) as client:
            for n in range(5):  # More than one visitor's quota.
                visitor = {"X-Forwarded-For": f"192.0.2.{100 + n}"}
                assert (await client.get("/agent/meta", headers=visitor)).status_code == 200
                assert (await Visit(public, REFUNDS, headers=visitor).run()).kind == "written"


async def test_the_compose_proxy_takes_feedback_to_the_process_that_answered(tmp_path, backend):
    with serving(make_service(tmp_path)) as other:
        upstreams = {"one:8000": other, "two:8000": backend[0]}
        with caddy(tmp_path, upstreams, "compose.Caddyfile") as public:
            async with httpx.AsyncClient(base_url=public, timeout=60) as client:
                for n in range(12):
                    visitor = {"X-Forwarded-For": f"192.0.2.{200 + n}"}
                    visit = await Visit(public, REFUNDS, headers=visitor).run()
                    rating = {"id": visit.events[0]["id"], "helpful": True}
                    reply = await client.post("/agent/feedback", json=rating, headers=visitor)
                    assert reply.status_code == 200


def test_the_dockerfile_is_clean():
    line = [program("hadolint"), DEPLOY.parents[1] / "Dockerfile"]
    result = subprocess.run(line, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


def test_the_systemd_unit_is_valid(tmp_path):
    unit = (DEPLOY / "toolrouter.service").read_text()
    (file := tmp_path / "toolrouter.service").write_text(
        unit.replace("/opt/toolrouter/bin/toolrouter", sys.executable)
    )
    line = [program("systemd-analyze"), "verify", file]
    result = subprocess.run(line, capture_output=True, text=True)
    assert result.returncode == 0
    assert "toolrouter.service" not in result.stderr  # An unknown key is only a warning.


def test_the_compose_file_is_valid_and_so_are_its_settings(monkeypatch):
    compose = [program("docker-compose", "docker")]
    if not compose[0].endswith("compose"):
        compose.append("compose")
    if subprocess.run([*compose, "version"], capture_output=True).returncode:
        pytest.skip("Docker Compose is not installed")
    line = [*compose, "--file", DEPLOY / "compose.yaml", "config", "--format", "json"]
    given = os.environ | {"SITE": "/site", "MODEL": "/srv/My model.gguf"}
    services = json.loads(subprocess.check_output(line, env=given))["services"]

    assert os.path.isfile(services["two"]["build"]["context"] + "/Dockerfile")
    assert os.path.isfile(services["proxy"]["volumes"][0]["source"])
    for name, value in services["two"]["environment"].items():
        monkeypatch.setenv(name, value)
    settings, model = load(), services["model"]["command"]
    assert settings.slots == int(model[model.index("--parallel") + 1])
    assert settings.slots * 8192 <= int(model[model.index("--ctx-size") + 1])
    file = os.path.normpath(model[model.index("--model") + 1])
    assert file == services["model"]["volumes"][0]["target"] == "/models/srv/My model.gguf"
