"""The owner's shortcuts: a plain request runs its tool, and notes stand in for a site's pages."""

import re
from dataclasses import replace

from toolrouter.events import Call
from toolrouter.personal import phrases
from toolrouter.protocol.deciding import Decision, Enough
from toolrouter.question import Question
from toolrouter.reading import Act
from toolrouter.said import CLEAR, Said
from toolrouter.service import Service

NOTES = "search_files"
# In a conversation's notes, for its next question only.
_UNSET, _JUST_SET, _SUBJECT = "unset_reminder", "just_set", "notes_subject"
_POINTS_BACK = re.compile(r"\b(?:it|its|that|they|them|he|she|there)\b|^and\b|[它他她那呢]", re.I)


class Errands:
    def __init__(self, service: Service) -> None:
        self._service = service

    def plain(self, question: Question) -> Decision | None:
        settings, notes, text = self._service.settings, question.notes, question.text.strip()
        earlier = notes.get(_UNSET, ""), notes.get(_JUST_SET, False)
        call = "reminders" in settings.tools and phrases.reminder_call(text, *earlier)
        call = call or phrases.other_call(text, settings)
        return [replace(call, by="visitor")] if call else None

    async def in_notes(self, question: Question, said: Said) -> Decision | None:
        """Search the notes, if no other tool fits and no page answers."""
        registry, subject = self._service.registry, _subject(question)
        others = [
            n
            for n in said.scores
            if n not in (NOTES, "read_file") and phrases.may_want(n, said.request)
        ]
        talks = said.plainly(Act.GREET, Act.THANK, Act.GOODBYE, Act.ABILITIES, Act.AGREE)
        if NOTES not in said.scores or talks or max(said.scores[n] for n in others) >= CLEAR:
            return None
        if (await registry.find(said.query, question)).text:
            return None
        for query in [f"{subject} {said.query}"] * bool(subject) + [said.query]:
            step = await registry.run(Call(NOTES, {"query": query}), question)
            # A query with no word to look for gets a list of the files, with no snippets.
            if step.found and any(ref.snippet for ref in step.result.refs):
                question.emit(step)
                question.note("tool", tool=NOTES, ok=True)
                return Enough()
        return None

    def remember(self, question: Question) -> None:
        notes = question.notes
        subject, *_ = [notes.pop(key, "") for key in (_SUBJECT, _UNSET, _JUST_SET)]
        for last in [step for step in question.steps if step.tool in (NOTES, "set_reminder")][-1:]:
            if last.tool == NOTES:
                query = str(last.args.get("query", ""))[:300]
                notes[_SUBJECT] = subject if subject and query.startswith(subject) else query
            else:
                notes[_JUST_SET] = last.ok
                notes[_UNSET] = "" if last.ok else str(last.args.get("request", ""))[:1000]


def _subject(question: Question) -> str:
    """What the notes were last searched for, if this question points back to it."""
    return question.notes.get(_SUBJECT, "") if _POINTS_BACK.search(question.text) else ""
