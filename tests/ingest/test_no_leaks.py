"""Whatever happens to an index, no route gives a guest a page that the settings keep back."""

import random
from contextlib import ExitStack
from dataclasses import dataclass

import httpx
import pytest

from tests.ingest.sites import html
from tests.support import ScriptedModel, running, settled, wait_until, write_site
from toolrouter import Context, create_app, tool

TOKEN = "the-owners-token-of-some-length"
OWNER = {"Authorization": f"Bearer {TOKEN}"}
MCP = {"Accept": "application/json, text/event-stream"}
STEPS = 16


@dataclass(frozen=True)
class Secret:
    """A page, with a word that stands nowhere else."""

    origin: str  # "site", "folder" or "hook".
    path: str
    thing: str
    word: str

    @property
    def heading(self):
        return f"Where is the {self.thing} of {self.word}?"

    @property
    def text(self):
        return f"The {self.thing} of {self.word} is by the lantern."


SECRETS = [
    Secret("site", "/help/a", "ladder", "quokka"),
    Secret("site", "/helpdesk/b", "bucket", "narwhal"),
    Secret("site", "/staff.html", "hammer", "pangolin"),
    Secret("folder", "/help/c", "kettle", "axolotl"),
    Secret("folder", "/staff/d", "shovel", "capybara"),
    Secret("hook", "/help/e", "anchor", "okapi"),
    Secret("hook", "/staff/f", "basket", "tapir"),
    Secret("hook", "/news", "candle", "wombat"),
]


@tool
def everything(context: Context) -> str:
    """Tell all that a tool can learn of the site."""
    return str([context.pages(), context.search("lantern", 50)])


class Parrot(ScriptedModel):
    """Repeats a sentence that it was given to read, so that its answers are cached."""

    def write(self, prompt):
        read = [secret.text for secret in SECRETS if secret.text in str(prompt.messages)]
        self.answer = read[0] if read else "I do not know."
        return super().write(prompt)


class World:
    """A service with a site, a folder and a hook, and what each guest may know of them."""

    def __init__(self, site, folder, chance):
        self.site, self.folder, self.chance = site, folder, chance
        self.serving = ExitStack()
        self.rules = {"exclude": [], "include": [], "login_headers": [], "public_sources": []}
        self.withdrawn = set()
        links = [secret.path for secret in SECRETS if secret.origin == "site"]
        self.pages = {"/": html("Welcome.", *links)}
        for secret in SECRETS:
            if secret.origin == "site":
                date = '<meta property="article:published_time" content="2024-03-05">'
                head = f"<title>{secret.heading}</title>{date}"
                self.pages[secret.path] = html(secret.text, head=head)
            elif secret.origin == "folder":
                write_site(folder, {f"{secret.path[1:]}.md": f"# {secret.heading}\n{secret.text}"})
        site.pages = self.pages

    def is_kept_back(self, secret):
        """The manual's rules, worked out here with no help from the product."""

        def is_below(patterns):
            stem = secret.path.removesuffix(".html") + "/"
            return any(stem.startswith(p.removeprefix(self.site.url) + "/") for p in patterns)

        rules = self.rules
        guarded = rules["login_headers"] and secret.origin != "folder"
        return bool(
            secret in self.withdrawn
            or is_below(rules["exclude"])
            or (rules["include"] and not is_below(rules["include"]))
            or (guarded and not is_below(rules["public_sources"]))
        )

    def address(self, secret):
        return secret.path if secret.origin == "folder" else self.site.url + secret.path

    def start(self, **settings):
        self.serving.close()
        app = create_app(
            sources=[self.site.url, self.folder],
            tools=[everything, "latest_posts"],
            model=Parrot(),
            answers="written",
            embedder="none",
            quota="none",
            serve_mcp=True,
            **{"admin_token": TOKEN, **self.rules, **settings},
        )
        url = self.serving.enter_context(running(app))
        self.client = self.serving.enter_context(httpx.Client(base_url=url))
        self.url = url

    def change_settings(self):
        choices = {
            "exclude": [[], ["/staff"], ["/help"]],
            "include": [[], [], ["/help"]],
            "login_headers": [[], *[[f"{self.site.url} Cookie: ${{SITE_COOKIE}}"]] * 2],
            "public_sources": [[], [f"{self.site.url}/help"]],
        }
        name = self.chance.choice([*choices])
        self.rules[name] = self.chance.choice(choices[name])
        self.start(refresh_minutes=self.chance.choice([0, 60]))

    def put(self):
        secret = self.chance.choice(SECRETS)
        address = self.chance.choice([self.address(secret), secret.path])
        page = {"url": address, "title": secret.heading, "date": "2024-03-05"}
        self.client.put("/admin/pages", json=page | {"markdown": secret.text}, headers=OWNER)
        self.withdrawn.discard(secret)

    def withdraw(self):
        secret = self.chance.choice(SECRETS)
        removal = {"params": {"url": self.address(secret)}, "headers": OWNER}
        if self.client.delete("/admin/pages", **removal).json()["removed"]:
            self.withdrawn.add(secret)

    def break_or_mend_the_site(self):
        broken = self.chance.choice([[], [*self.pages], self.chance.sample([*self.pages], 1)])
        self.site.pages = self.pages | dict.fromkeys(broken, self.chance.choice([401, 404, 500]))

    def refresh(self):
        self.client.post("/admin/sources", headers=OWNER)
        settled(self.url)

    def told_to_a_guest(self):
        """By route. No request holds a secret word, so none can come back as an echo."""

        def chat(**body):
            return self.client.post("/agent/chat", json=body).text

        def mcp(name, **arguments):
            params = {"name": name, "arguments": arguments}
            request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            return self.client.post("/agent/mcp", json=request, headers=MCP).text

        secret = self.chance.choice(SECRETS)
        name = f"{secret.path[1:]}.md" if secret.origin == "folder" else self.address(secret)
        return {
            "chat": "".join(chat(q=f"Where is the {other.thing}?") for other in SECRETS),
            "this page": chat(q="Summarise this page", page=self.address(secret)),
            "this site": chat(q="What is this site about?"),
            "context": chat(q="Everything", tool="everything", args={}),
            "latest posts": chat(q="Posts", tool="latest_posts", args={"count": 10}),
            "search": self.client.get("/agent/search?q=lantern&k=50").text,
            "suggest": self.client.get("/agent/suggest?q=lante").text,
            "a typo": self.client.get(
                f"/agent/suggest?q={secret.word[:-2]}x{secret.word[-1]}"
            ).text,
            "meta": self.client.get("/agent/meta?language=en").text,
            "MCP search": mcp("search", query="lantern"),
            "MCP fetch": mcp("fetch", id=name),
            "MCP ask": mcp("ask", question="Where is the lantern?"),
        }


@pytest.fixture
def world(site, folder, monkeypatch):
    monkeypatch.setenv("SITE_COOKIE", "session=a")
    world = World(site, folder, random.Random(0))
    with world.serving:
        world.start()
        settled(world.url)
        yield world


def test_each_route_shows_public_pages(world):
    """Or the test below could not fail."""
    wait_until(lambda: "Where is" in world.client.get("/agent/meta?language=en").text)
    silent = set(world.told_to_a_guest()) - {"this site"}
    for _ in range(8):
        told = world.told_to_a_guest()
        silent -= {route for route in told if any(s.word in told[route] for s in SECRETS)}
    assert (silent, '"cached":true' in told["chat"]) == (set(), True)


@pytest.mark.parametrize("seed", range(4))
def test_no_route_gives_a_guest_a_private_or_excluded_page(world, seed):
    world.chance.seed(seed)
    steps = [world.change_settings, world.change_settings, world.put, world.put, world.withdraw]
    steps += [world.break_or_mend_the_site, world.refresh]
    history, kept_back = [], set()
    for step in world.chance.choices(steps, k=STEPS):
        step()
        history.append((step.__name__, dict(world.rules)))
        secrets = [secret for secret in SECRETS if world.is_kept_back(secret)]
        kept_back.update(secrets)
        for route, told in world.told_to_a_guest().items():
            assert [secret for secret in secrets if secret.word in told] == [], (route, history)
    assert kept_back
