"""The owner's shortcuts: a plain request runs its tool, and notes stand in for a site's pages."""

import re
from collections.abc import Iterator

from toolrouter import glossary
from toolrouter.events import Call, Json
from toolrouter.protocol.deciding import Decision, Enough
from toolrouter.question import Question
from toolrouter.reading import Act
from toolrouter.reading.time_words import pieces
from toolrouter.reading.times import split_at_time, without_times
from toolrouter.said import CLEAR, LIKELY, Said
from toolrouter.service import Service

NOTES = "search_files"
CHANGING = ("set_reminder", "cancel_reminder", "move_reminder", "run_command")
# In a conversation's notes, for its next question only.
_LAST, _SUBJECT = "last_reminder_step", "notes_subject"
_ORDERS = {  # The act that asks for a tool, and the words that bear out a doubtful reading.
    "set_reminder": (Act.REMIND, "reminder"),
    "cancel_reminder": (Act.CANCEL_REMINDER, "reminder"),
    "move_reminder": (Act.MOVE_REMINDER, "reminder"),
    "list_reminders": (Act.LIST_REMINDERS, "reminder"),
    "run_command": (Act.RUN, "run"),
    "web_search": (Act.SEARCH_WEB, "online"),
}
_TALK = (Act.GREET, Act.THANK, Act.GOODBYE, Act.ABILITIES, Act.AGREE)
_URL = re.compile(r"https?://[^\s<>\"，。；？！、）\u4e00-\u9fff]+", re.I)
_PATH = re.compile(
    r"""["“`]([^"”`\n]{1,200}\.[a-z]\w{0,7})["”`]|"""
    r"((?<![^\s\u4e00-\u9fff])(?:~|\.\.?)?/[^\s，。？]+|(?<!\S)\.[a-z][\w./-]*|"
    r"(?<![^\s，：])[^\s，。：？\"“`]{1,200}\.(?!com|org|net|io|cn)[a-z][a-z0-9]{1,7}(?![a-z0-9]))",
    re.I,
)


class Errands:
    def __init__(self, service: Service) -> None:
        self._registry, self._settings = service.registry, service.settings

    def plain(self, question: Question, said: Said) -> Decision | None:
        for tool, args in self._readings(said, question.notes.get(_LAST)):
            if tool in self._registry.tools:
                return [Call(tool, args, "visitor")]
        return None

    def _readings(self, said: Said, last: Json | None) -> Iterator[tuple[str, Json]]:
        """The calls that the message may be, the likeliest first."""
        text = " ".join(said.request.split())
        if last and (follow_up := _about_last_reminder(text, said, last)):
            yield follow_up
        if _asks_for("set_reminder", said):
            yield "set_reminder", {"request": text}
        if _asks_for("cancel_reminder", said):
            yield "cancel_reminder", {"which": text}
        if _asks_for("move_reminder", said) and glossary.has(text, "reminder"):
            yield "move_reminder", dict(zip(("which", "when"), split_at_time(text), strict=True))
        if _asks_for("list_reminders", said):
            yield "list_reminders", {}
        command = glossary.content_of(said.request, "run", edges="` ?？。")
        if command in self._settings.allowed_commands or _asks_for("run_command", said):
            yield "run_command", {"command": command}
        if url := _URL.search(text):
            yield "fetch_page", {"url": url[0].rstrip(".,;:!?)'")}
            return
        if _asks_for("web_search", said):
            yield "web_search", {"query": glossary.content_of(text, "search_web")}
        if glossary.has(_PATH.sub(" ", text), "tasks"):
            yield NOTES, {"query": text}
        if path := _PATH.search(glossary.content_of(text, "show", edges=" ")):
            yield "read_file", {"path": path[1] or path[2].rstrip(".?!,")}
        if glossary.has(text, "own_notes"):
            yield NOTES, {"query": text}

    def allows(self, tool: str, said: Said) -> bool:
        """Whether a personal tool that the model or a score chose is one that was asked for."""
        if tool in ("read_file", "fetch_page", "list_reminders"):
            return not self._settings.shortcuts or said.scores.get(tool, 0) >= LIKELY
        if tool == "run_command" and not glossary.has(said.request, "own_notes"):
            return said.scores.get(tool, 0) >= CLEAR or _asks_for(tool, said)
        return tool not in (*CHANGING, "web_search") or _asks_for(tool, said)

    async def in_notes(self, question: Question, said: Said) -> Decision | None:
        """Search the notes, if no other tool fits and no page answers."""
        others = [n for n in said.scores if n not in (NOTES, "read_file") and self.allows(n, said)]
        if NOTES not in said.scores or said.plainly(*_TALK):
            return None
        fits = max(said.scores[name] for name in others) >= CLEAR
        if fits or (await self._registry.find(said.query, question)).text:
            return None
        subject = question.notes.get(_SUBJECT) if glossary.has(said.query, "pointing") else None
        for query in [f"{subject} {said.query}", said.query] if subject else [said.query]:
            step = await self._registry.run(Call(NOTES, {"query": query}), question)
            # A query with no word to look for gets a list of the files, with no snippets.
            if step.found and any(ref.snippet for ref in step.result.refs):
                question.emit(step)
                question.note("tool", tool=NOTES, ok=True)
                return Enough()
        return None

    def remember(self, question: Question) -> None:
        notes = question.notes
        subject = notes.pop(_SUBJECT, "")
        if question.steps or not notes.get(_LAST, {}).get("ok"):  # It outlasts a "thanks".
            notes.pop(_LAST, None)
        for step in question.steps:
            if step.tool == NOTES:
                query = str(step.args.get("query", ""))[:300]
                notes[_SUBJECT] = subject if subject and query.startswith(subject) else query
            elif step.tool in _ORDERS and "reminder" in step.tool:
                notes[_LAST] = {"tool": step.tool, "args": step.args, "ok": step.ok}


def _asks_for(tool: str, said: Said) -> bool:
    """A plain reading is enough. A doubtful one needs the words of such an order too."""
    text, (act, words) = said.request, _ORDERS[tool]
    if act in (Act.RUN, Act.SEARCH_WEB) and glossary.has(text, "own_notes"):
        return False
    if act is Act.REMIND and glossary.opens_with(without_times(text), "remind") and pieces(text):
        return not said.plainly(Act.ASK)  # Whatever it is to remind of, be that cancelling.
    sets = said.act is Act.REMIND and (said.reading.plain or glossary.opens_with(text, "remind"))
    dropping = glossary.has(text, "dropping", "needless") and not sets
    if words == "reminder" and dropping:
        return act is Act.CANCEL_REMINDER and glossary.has(text, words) and _drops(said, text)
    return said.act is act and (said.reading.plain or glossary.has(text, words))


def _drops(said: Said, text: str) -> bool:
    """Whether the text says to drop something, and neither "don't" nor "how do I"."""
    if said.plainly(Act.ASK, Act.LOOKUP, Act.LIST_REMINDERS):
        return False
    if glossary.has(text, "dropping"):
        return not glossary.has(text, "not")
    points = glossary.has(text, "numbering", "reminder")
    return glossary.has(text, "needless") or (points and glossary.has(text, "unwanted"))


def _names_one(text: str) -> bool:
    return bool(glossary.telling(glossary.less(text, "dropping", "needless", "reminder")))


def _about_last_reminder(text: str, said: Said, last: Json) -> tuple[str, Json] | None:
    """The next breath after a reminder's step: the rest of its time, a new time, or undoing it."""
    tool, args = last["tool"], last["args"]
    if said.act is Act.LOOKUP:
        return "list_reminders", {}
    if glossary.is_asked(text) or said.plainly(*_TALK) or _asks_for("set_reminder", said):
        return None
    head, when = split_at_time(text)
    only_a_time = when and not glossary.telling(glossary.less(head, "moving"))
    if not last["ok"] and tool == "set_reminder":
        return (tool, {"request": f"{args['request']}\n{text}"}) if only_a_time else None
    latest = args["which"] if tool == "move_reminder" else "last"
    if only_a_time and tool in ("set_reminder", "move_reminder"):
        return "move_reminder", {"which": latest, "when": when}
    if when and said.act is Act.MOVE_REMINDER:
        return "move_reminder", {"which": head, "when": when}
    names_one = _names_one(text)
    # "No need, I have done it": the rest is a reason, unless it points at another or keeps this.
    clauses = glossary.clauses(text)
    is_bare = any(_drops(said, each) and not _names_one(each) for each in clauses)
    if is_bare and names_one:
        is_bare = said.act in (Act.REFUSE, Act.REQUEST, Act.CANCEL_REMINDER)
        is_bare &= not glossary.has(text, "keep", "sparing", "every")
        is_bare &= not any(_names_one(each) and glossary.has(each, "numbering") for each in clauses)
    if is_bare and last["ok"] and tool in ("set_reminder", "move_reminder"):
        return "cancel_reminder", {"which": text if glossary.has(text, "every") else latest}
    if names_one and _drops(said, text):
        return "cancel_reminder", {"which": glossary.less(text, "unwanted")}
    if names_one and not last["ok"] and said.act is Act.ASK:  # The answer to "Which one?"
        return tool, args | {"which": text}
    return None
