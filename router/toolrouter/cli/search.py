"""`toolrouter search`"""

import textwrap
from typing import Annotated

import orjson
import typer

from toolrouter.cli.options import with_settings
from toolrouter.cli.terminal import plain
from toolrouter.config import Settings
from toolrouter.errors import SettingsError, ToolrouterError
from toolrouter.ingest.choice import prepare_to_look, read_stored
from toolrouter.ingest.manager import SourceManager
from toolrouter.search import Findings, Hit, Search
from toolrouter.storage.store import Store


@with_settings
def search(
    settings: Settings,
    question: Annotated[str, typer.Argument(show_default=False)],
    k: Annotated[int, typer.Option("-k", min=1, max=100, help="How many passages to show.")] = 5,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Search the index, and show what a visitor would be quoted."""
    if not question.strip():
        raise SettingsError('The question is blank. Ask one: toolrouter search "refunds"')
    site = _open(settings)
    hits, findings = site.search(question, k=k), site.answer(question)
    if as_json:
        refs = [hit.ref for hit in hits]
        facts = {"refs": refs, "text": findings.text, "strength": findings.strength}
        print(orjson.dumps(facts).decode())
    else:
        print(plain("\n\n".join([*map(_entry, range(1, k + 1), hits), _verdict(findings)])))


def _open(settings: Settings) -> Search:
    if not settings.sources and not settings.demo and not read_stored(settings.data).with_pages:
        raise ToolrouterError(
            f"{settings.data} holds no pages. Run `toolrouter index SOURCE` first, "
            "or set `data` to the folder that has the index."
        )
    prepare_to_look(settings)
    pin_store = Store(settings.data)
    store = Store(settings.run.aside) if settings.run.aside else pin_store
    site = Search(store, settings, pin_store)
    if is_new := bool(settings.run.aside or not site.count()):
        for report in SourceManager(settings, store, site).refresh(recent=1800):
            if report.problem:
                raise ToolrouterError(plain(f"Cannot read {report.source}. {report.problem}"))
    site.reload_pins()
    site.load()
    if is_new:
        site.embed_all()
    return site


def _entry(number: int, hit: Hit) -> str:
    title = ": ".join(dict.fromkeys([hit.ref.title, hit.ref.heading]))
    return f"{number}. {title}\n   {hit.ref.url}\n   {hit.ref.snippet}"


def _verdict(findings: Findings) -> str:
    if not findings.text:
        return "The question would be declined."
    text = textwrap.indent(findings.quoted().text, "   ")
    return f"The {'answer' if findings.sure else 'nearest, and not sure,'} would be:\n{text}"
