"""A console on a real server, and an owner who uses it."""

import html
import re
from contextlib import contextmanager

import httpx

from tests.support import chat, make_service, serving, wait_until

TOKEN = "the-owner's token"
CHINESE = {"Accept-Language": "zh-CN"}


@contextmanager
def console(folder, model=None, **settings):
    """Give a client with the owner's Bearer token. It carries `url` and `service`."""
    service = make_service(folder, model, admin_token=TOKEN, **settings)
    with serving(service) as url, client(url, Authorization=f"Bearer {TOKEN}") as owner:
        owner.url, owner.service = url, service
        yield owner


def client(url, **headers):
    return httpx.Client(base_url=url, headers=headers, follow_redirects=True, timeout=60)


def text_of(response):
    """What a page reads as, on one line."""
    main = response.text.partition("<main")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", main)).split())


def stored(service):
    """Every byte of the database, its log included."""
    return b"".join(file.read_bytes() for file in service.settings.data.glob("toolrouter.db*"))


def pin(owner, question, answer, **more):
    owner.post(
        "/admin/pin", data={"questions": question, "answer": answer, **more}
    ).raise_for_status()


def gaps(owner):
    """The questions that are on the list."""
    owner.get("/admin/gaps")
    rows = owner.service.store.db.execute("SELECT question FROM records WHERE gap IS NOT NULL")
    return [question for (question,) in rows]


def form(owner, page, action):
    """The hidden and ticked fields of a page's first form for this action."""
    pattern = rf'(?s)action="\./{action}".*?</form>'
    found = wait_until(lambda: re.search(pattern, owner.get(f"/admin/{page}").text))
    fields = {}
    for name, value in re.findall(r'name="(\w+)" value="([^"]*)"', found[0]):
        fields.setdefault(name, []).append(html.unescape(value))
    return fields


def hidden_fields(response):
    """The hidden fields of a page's main part."""
    pattern = '(?s)type="hidden" name="(.*?)" value="(.*?)"'
    pairs = re.findall(pattern, response.text.split("<main")[1])
    return {name: html.unescape(value) for name, value in pairs}


def downvote(owner, question, comment="", headers=None):
    """Ask a question and rate its answer as not helpful. Returns the answer's id."""
    id = chat(owner.url, question, headers)[0]["id"]
    rating = {"id": id, "helpful": False, "comment": comment}
    owner.post("/agent/feedback", json=rating).raise_for_status()
    return id
