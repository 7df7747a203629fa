"""Keeping the model from saying that it has acted, which in an answer it never has."""

import re
from dataclasses import replace

from toolrouter.actions import intent
from toolrouter.actions.evidence import looked_up
from toolrouter.actions.sentences import in_language, say
from toolrouter.events import Delta, Done, Event
from toolrouter.finish import endings
from toolrouter.knowledge.words import content_terms, terms
from toolrouter.question import Answerer, Question
from toolrouter.registry import SEARCH
from toolrouter.registry.tool import Tool
from toolrouter.service import Service

_SENTENCE = re.compile(r"[.!?](?:\s|$)|[。！？\n]")
# Each group holds what is said to have happened.
_REPORT = re.compile(
    r"(?:\b(?:has|have|was|were|is|are|i|we|successfully)|['’](?:s|ve|ll)|\bI will)"
    r"(?: (?:now|already|just|successfully|been|all|gone ahead and))* (?=(\w+))"
    r"|^\W*(?:\w+ ){0,2}?(\w+ed|done)(?: successfully)?\s*(?:$|[,:;—-])"
    r"|已经?(\w{2,16})|(\w\w)(?:成功|完成|[好掉]?了)",
    re.IGNORECASE,
)
# Only a tool could know these, whatever their verb.
_OWN_DEED = re.compile(
    r"\bI(?: have|['’]ve)?(?: now| just| already)? (?!need|checked|looked|searched)\w+ed\b"
    r"|\byour (?:\w+ ){1,3}ha(?:s|ve)(?: now)? been(?: successfully)? \w+ed\b|[您你]的\w{1,8}已"
    r"|已经?(?:为|帮|给|替)[您你](?![查找搜])|(?<![查找搜]\w)(?<![查找搜太最])(?:成功|好了)了?$",
    re.IGNORECASE,
)
# What follows is a rule, a denial or advice, and reports nothing.
_NO_REPORT = re.compile(
    r"\b(?:if|when|once|after|unless|until|before|not|cannot)\b|n['’]t\b"
    r"|如果|若|一旦|即可|就[能会可好]|\w{0,20}[后前时][，,]|无法|不能|没有|未|已\w{2,4}的",
    re.IGNORECASE,
)
_ASKS_IF_DONE = re.compile(r"^\W*(?:did|have|has|was) (?:you|my)\b|了[吗没]", re.IGNORECASE)
_FINISHED = frozenset(terms("done gone removed handled sorted 办好 办妥 搞定 处理"))


class Claims:
    def __init__(self, service: Service) -> None:
        self._service = service

    async def check(self, question: Question, inner: Answerer) -> Done:
        """Hold back the answer to what may be a request, and correct any other as it ends."""
        writes = [t for t in self._service.registry.offered(question.owner).values() if t.writes]
        seen = looked_up(question)
        meant = intent.concerned(question.text[:600], writes, seen)
        done = await inner(_held(question) if meant else question)
        shortcuts = self._service.settings.shortcuts  # Without them, a `final` is believed.
        if not (done.kind == "written" or (done.kind == "direct" and shortcuts)):
            return done

        found = [step for step in question.steps if step.found]
        pages = "\n".join(step.result.text for step in found if step.tool == SEARCH)
        facts = "\n".join(step.result.text for step in found if step.tool != SEARCH)
        deeds = _FINISHED.union(*map(intent.deeds, writes))
        stated = [_NO_REPORT.split(each)[0] for each in _SENTENCE.split(done.text)]
        notice = say("not done", question.language)
        if not meant:
            own = [each for each in stated if each.strip() not in pages]
            # "Invoices are sent monthly" reports nothing, unless one's own was asked after.
            asks = _ASKS_IF_DONE.search(question.text)
            claims = _reported(own) & deeds - set(terms(f"{facts}\n{seen}")) if asks else set()
            boasts = any(_OWN_DEED.search(each) and deeds & set(terms(each)) for each in own)
            if not (claims or (boasts and not facts)):
                return done
            if any(isinstance(event, Delta) for event in question.events):
                question.emit(Delta(f"\n\n{notice}"))
            text = f"{done.text}\n\n{notice}" if done.kind == "written" else notice
            return replace(done, text=text)

        # A lookup may well report a deed, unless the visitor has only just asked for it.
        asked = [tool for tool in meant if intent.asks_for(question.text, tool, ())]
        known = set() if asked else set(terms(facts))
        invented = not facts and any(map(_OWN_DEED.search, stated))
        if not (_reported(stated) & deeds - known or invented):
            # No list has every way to say "done", but no page has it either.
            strays = shortcuts and pages and not facts and _strays(done.text, pages)
            return endings.quoted(found) if strays else done
        quoted = endings.quoted(found)
        text = f"{notice}{_offer(meant, question.language)}\n\n{quoted.text}".strip()
        return replace(quoted, text=text) if found else Done(text, "clarify")


def _held(question: Question) -> Question:
    """A question whose events all reach the visitor, except for the model's words."""

    def show(event: Event) -> None:
        if not isinstance(event, Delta):
            question.emit(event)

    return replace(question, events=question.events[:], listeners=[show])


def _reported(sentences: list[str]) -> set[str]:
    """The terms of whatever the sentences say has happened."""
    found = [groups for each in sentences for groups in _REPORT.findall(each)]
    return {term for groups in found for term in terms("".join(groups))}


def _strays(text: str, pages: str) -> bool:
    """Whether the text is mostly the model's own words."""
    said = set(content_terms(text))
    return len(said & set(terms(pages))) * 2 < len(said)


def _offer(tools: list[Tool], language: str) -> str:
    deeds = [in_language(tool.description, language) for tool in tools]
    return say("can do", language).format(" / ".join(deeds))
