"""A proxy that makes all visitors share one quota is reported."""

import socket

import httpx
import pytest

from tests.ops.parts import REFUNDS, caddy, nginx
from tests.support import chat, free_port, health, make_service, serving, write_site

UNTRUSTED = {"proxy_cache off;": "proxy_bind 127.0.0.9;"}
SILENT = {"proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;": ""}


@pytest.mark.parametrize(
    ("changes", "troubles"),
    [({}, []), (UNTRUSTED, ["trusted_proxies"]), (SILENT, ["trusted_proxies"])],
)
def test_health_and_the_log_name_the_setting(tmp_path, caplog, changes, troubles):
    service = make_service(tmp_path, quota="9/hour")
    with serving(service) as url, nginx(tmp_path, url, changes=changes) as public:
        chat(public, REFUNDS)
        chat(public, REFUNDS)
        assert health(url)["troubles"] == troubles
    assert caplog.text.count("`trusted_proxies`") == len(troubles)


def test_a_public_proxy_is_reported_only_after_many_requests(tmp_path):
    hops = {"X-Forwarded-For": "192.0.2.1, 93.184.215.14"}
    with serving(make_service(tmp_path, quota="9/hour")) as url, httpx.Client() as client:
        for count, troubles in ((3, []), (20, ["trusted_proxies"])):
            for _ in range(count):
                client.get(f"{url}/agent/meta", headers=hops)
            assert health(url)["troubles"] == troubles


PRIVATE = [".toolrouter/toolrouter.db-wal", "a/.toolrouter/admin_token", "toolrouter.toml"]


@pytest.mark.parametrize("recipe", ["nginx.conf", "nginx-subpath.conf", "Caddyfile"])
def test_the_recipes_refuse_data_in_the_web_root(tmp_path, recipe):
    root = write_site(
        tmp_path / "www", dict.fromkeys(["www/page.html", *(f"www/{n}" for n in PRIVATE)], "x")
    )
    if recipe == "Caddyfile":
        proxy = caddy(tmp_path, {"/var/www/html": str(root)})
    else:
        files = {"# Only for": f"location ^~ /www/ {{ root {root}; }}\n# Only for"}
        proxy = nginx(tmp_path, f"http://127.0.0.1:{free_port()}", recipe, files)
    with proxy as public, httpx.Client(base_url=f"{public}/www/") as client:
        assert client.get("page.html").status_code == 200
        assert {client.get(name).status_code for name in PRIVATE} == {404}


@pytest.mark.parametrize(("recipe", "path"), [("nginx.conf", ""), ("nginx-subpath.conf", "/help")])
def test_nginx_names_the_host_of_a_request_without_a_host_header(tmp_path, recipe, path):
    """As over HTTP/3, where the host comes with the address."""
    with (
        serving(make_service(tmp_path)) as url,
        nginx(tmp_path, url, recipe) as public,
        socket.create_connection(("127.0.0.1", httpx.URL(public).port), 30) as connection,
    ):
        connection.sendall(f"GET {public}{path}/agent/health HTTP/1.0\r\n\r\n".encode())
        assert b" 200 " in connection.recv(100)
