"""`toolrouter search`"""

import textwrap
from typing import Annotated

import orjson
import typer

from toolrouter.cli.options import with_settings
from toolrouter.cli.terminal import print_safe, strip_controls
from toolrouter.config import Settings
from toolrouter.errors import SettingsError, ToolrouterError
from toolrouter.ingest.choice import prepare_read_only, read_stored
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
    index = _open_index(settings)
    hits, findings = index.search(question, k=k), index.answer(question)
    if as_json:
        refs = [hit.ref for hit in hits]
        result = {"refs": refs, "text": findings.text, "strength": findings.strength}
        print(orjson.dumps(result).decode())
    else:
        for number, hit in enumerate(hits, 1):
            print_safe(_format_hit(number, hit), "")
        print_safe(_format_answer(findings))


def _open_index(settings: Settings) -> Search:
    """Open the stored index. Sources that it does not hold are indexed first, apart from it."""
    if not settings.sources and not settings.demo and not read_stored(settings.data).with_pages:
        raise ToolrouterError(
            f"{settings.data} holds no pages. Run `toolrouter index SOURCE` first, "
            "or set `data` to the folder that has the index."
        )
    prepare_read_only(settings)
    pin_store = Store(settings.data)
    store = Store(settings.run.aside) if settings.run.aside else pin_store
    index = Search(store, settings, pin_store)
    is_new = settings.run.aside or not index.count()
    if is_new:
        for report in SourceManager(settings, store, index).refresh(recent=1800):
            if report.problem:
                message = f"Cannot read {report.source}. {report.problem}"
                raise ToolrouterError(strip_controls(message))
    index.reload_pins()
    index.load()
    if is_new:
        index.embed_all()
    return index


def _format_hit(number: int, hit: Hit) -> str:
    title = ": ".join(dict.fromkeys([hit.ref.title, hit.ref.heading]))
    return f"{number}. {title}\n   {hit.ref.url}\n   {hit.ref.snippet}"


def _format_answer(findings: Findings) -> str:
    if not findings.text:
        return "The question would be declined."
    text = textwrap.indent(findings.quoted().text, "   ")
    return f"The {'answer' if findings.sure else 'nearest, and not sure,'} would be:\n{text}"
