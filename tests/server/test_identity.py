"""Only a token that the site signed makes a visitor."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from tests.support import chat, make_service, serving
from tests.tools.connectors.shop import SECRET, signed_in, token
from toolrouter import Result, Visitor, create_app, tool
from toolrouter.errors import SettingsError

DOC = (Path(__file__).parents[2] / "docs" / "identity.md").read_text(encoding="utf-8")
WHO = "Which account is this?"


@tool(examples=[WHO])
def account(visitor: Visitor):
    """Name the visitor's account."""
    return Result(f"Account of {visitor.id}.", final=True)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("identity")
    service = make_service(folder, None, [account], identity_secret=SECRET, quota="6/day")
    with serving(service) as url:
        yield url


def altered():
    head, _, signature = token("ann").split(".")
    return f"{head}.{token('bo').split('.')[1]}.{signature}"


BAD = {
    "expired": token(exp=1),
    "altered": altered(),
    "another secret": token(secret="x" * 40),
    "alg none": token(secret=None, algorithm="none"),
    "no expiry": token(exp=None),
    "no subject": token(sub=None),
    "an empty subject": token(sub=""),
    "another audience": token(aud="billing"),
    "other audiences": token(aud=["billing", "mail"]),
    "good for ten years": token(exp=int(time.time()) + 10 * 365 * 86_400),
    "expiry in milliseconds": token(exp=int(time.time()) * 1000),
    "just expired": token(exp=int(time.time()) - 1),
    "not valid until tomorrow": token(nbf=int(time.time()) + 80_000),
    "not a token": "ann",
}


@pytest.mark.parametrize("bad", BAD.values(), ids=BAD)
def test_bad_token_reveals_nothing(url, bad):
    headers = {"Authorization": f"Bearer {bad}"}
    response = httpx.post(f"{url}/agent/chat", json={"q": WHO}, headers=headers)
    assert (response.status_code, response.json()["code"]) == (401, "bad_token")


def test_common_optional_claims_are_accepted(url):
    now = int(time.time())
    usual = ({"aud": "toolrouter"}, {"aud": ["shop", "toolrouter"]}, {"nbf": now + 30, "jti": 7})
    for claims in (*usual, {"exp": now + 30 * 86_400}):
        headers = {"Authorization": f"Bearer {token('gil', **claims)}"}
        assert chat(url, WHO, headers)[-1]["text"] == "Account of gil."


@pytest.mark.parametrize(
    ("name", "shortest"), [("admin_token", 16), ("identity_secret", 32), ("handover_secret", 32)]
)
def test_a_secret_that_could_be_guessed_stops_start_up(name, shortest):
    with pytest.raises(SettingsError, match=f"{name}.*{shortest} characters.*openssl rand"):
        create_app(**{name: "x" * (shortest - 1)})


def test_guesses_that_look_like_a_visitors_token_are_limited_too(tmp_path):
    service = make_service(tmp_path, identity_secret=SECRET, admin_token="owners.own.token")
    with serving(service) as url, httpx.Client() as client:

        def status(sent):
            headers = {"Authorization": f"Bearer {sent}"}
            return client.get(f"{url}/agent/meta", headers=headers).status_code

        assert {status(token(exp=1)) for _ in range(20)} == {401}  # The site's own is no guess.
        assert [status(f"guess.{n}.token") for n in range(16)] == [401] * 15 + [429]
        assert (status("owners.own.token"), status(token())) == (429, 200)


def test_each_visitor_gets_their_own_answer(url):
    for name in ("ann", "bo"):
        assert chat(url, WHO, signed_in(name))[-1]["text"] == f"Account of {name}."
    assert chat(url, WHO)[-1]["kind"] == "clarify"


def test_conversation_belongs_to_its_visitor(url):
    session = chat(url, WHO, signed_in("cy"))[0]["session"]
    for headers, same in ((signed_in("di"), False), (None, False), (signed_in("cy"), True)):
        assert (chat(url, WHO, headers, session=session)[0]["session"] == session) is same


def test_quota_follows_identity(url):
    def status(name):
        return httpx.post(f"{url}/agent/chat", json={"q": WHO}, headers=signed_in(name)).status_code

    assert [status("ed") for _ in range(7)] == [200] * 6 + [429]
    assert status("flo") == 200


@pytest.mark.parametrize(
    ("language", "program", "use"),
    [
        ("python", [sys.executable, "-c"], "print(assistant_token(42))"),
        ("js", ["node", "--input-type=module", "-e"], "console.log(assistantToken(42))"),
        ("php", ["php", "-r"], "echo assistant_token(42);"),
    ],
)
def test_documented_token_is_accepted(url, language, program, use):
    if not shutil.which(program[0]):
        pytest.skip(f"{program[0]} is not on PATH")
    code = re.search(rf"```{language}\n(.*?)```", DOC, re.DOTALL)[1].removeprefix("<?php")
    env = os.environ | {"TOOLROUTER_IDENTITY_SECRET": SECRET}
    minted = subprocess.check_output([*program, code + use], env=env, text=True).strip()
    assert chat(url, WHO, {"Authorization": f"Bearer {minted}"})[-1]["text"] == "Account of 42."
