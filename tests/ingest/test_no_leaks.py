"""Whatever happens to an index, no route shows a guest a page that the settings hide."""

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
    """A page with a word that appears nowhere else."""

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


class QuotingModel(ScriptedModel):
    """Repeats a sentence that it was given to read, so that its answers are cached."""

    def write(self, prompt):
        read = [secret.text for secret in SECRETS if secret.text in str(prompt.messages)]
        self.answer = read[0] if read else "I do not know."
        return super().write(prompt)


class Deployment:
    """A service with a site, a folder and a publish hook, and a model of what guests may see."""

    def __init__(self, site, folder, rng):
        self.site, self.folder, self.rng = site, folder, rng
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

    def is_hidden(self, secret):
        """Apply the manual's rules, independently of the product's code."""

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
            model=QuotingModel(),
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
        name = self.rng.choice([*choices])
        self.rules[name] = self.rng.choice(choices[name])
        self.start(refresh_minutes=self.rng.choice([0, 60]))

    def put(self):
        secret = self.rng.choice(SECRETS)
        address = self.rng.choice([self.address(secret), secret.path])
        page = {"url": address, "title": secret.heading, "date": "2024-03-05"}
        self.client.put("/admin/pages", json=page | {"markdown": secret.text}, headers=OWNER)
        self.withdrawn.discard(secret)

    def withdraw(self):
        secret = self.rng.choice(SECRETS)
        removal = {"params": {"url": self.address(secret)}, "headers": OWNER}
        if self.client.delete("/admin/pages", **removal).json()["removed"]:
            self.withdrawn.add(secret)

    def break_or_fix_the_site(self):
        broken = self.rng.choice([[], [*self.pages], self.rng.sample([*self.pages], 1)])
        self.site.pages = self.pages | dict.fromkeys(broken, self.rng.choice([401, 404, 500]))

    def refresh(self):
        self.client.post("/admin/sources", headers=OWNER)
        settled(self.url)

    def guest_responses(self):
        """The response of each route. No request holds a secret word, so none can be echoed."""

        def chat(**body):
            return self.client.post("/agent/chat", json=body).text

        def mcp(name, **arguments):
            params = {"name": name, "arguments": arguments}
            request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            return self.client.post("/agent/mcp", json=request, headers=MCP).text

        secret = self.rng.choice(SECRETS)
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
def deployment(site, folder, monkeypatch):
    monkeypatch.setenv("SITE_COOKIE", "session=a")
    deployment = Deployment(site, folder, random.Random(0))
    with deployment.serving:
        deployment.start()
        settled(deployment.url)
        yield deployment


def test_each_route_shows_public_pages(deployment):
    """A route that showed no page at all would pass the leak test below."""
    wait_until(lambda: "Where is" in deployment.client.get("/agent/meta?language=en").text)
    silent = set(deployment.guest_responses()) - {"this site"}
    for _ in range(8):
        responses = deployment.guest_responses()
        silent -= {route for route in responses if any(s.word in responses[route] for s in SECRETS)}
    assert (silent, '"cached":true' in responses["chat"]) == (set(), True)


@pytest.mark.parametrize("seed", range(4))
def test_no_route_gives_a_guest_a_private_or_excluded_page(deployment, seed):
    deployment.rng.seed(seed)
    steps = [
        deployment.change_settings,
        deployment.change_settings,
        deployment.put,
        deployment.put,
        deployment.withdraw,
    ]
    steps += [deployment.break_or_fix_the_site, deployment.refresh]
    history, ever_hidden = [], set()
    for step in deployment.rng.choices(steps, k=STEPS):
        step()
        history.append((step.__name__, dict(deployment.rules)))
        secrets = [secret for secret in SECRETS if deployment.is_hidden(secret)]
        ever_hidden.update(secrets)
        for route, responses in deployment.guest_responses().items():
            assert [secret for secret in secrets if secret.word in responses] == [], (
                route,
                history,
            )
    assert ever_hidden
