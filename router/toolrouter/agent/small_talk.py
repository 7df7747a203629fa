"""Replies to messages that ask for no information: greetings, thanks, and wanting a person."""

from toolrouter.agent import endings, sources
from toolrouter.agent.cards import tool_choice
from toolrouter.agent.intents import Intent
from toolrouter.agent.toolbox import Toolbox, search_call
from toolrouter.events import Choice, Done
from toolrouter.language.detection import language_of
from toolrouter.question import Question
from toolrouter.tools import HANDOVER, SEARCH
from toolrouter.tools.tool import Tool

_SENTENCES = {
    Intent.GREET: "talk.greet",
    Intent.THANK: "talk.thank",
    Intent.GOODBYE: "talk.goodbye",
    Intent.YES: "talk.agree",
    Intent.NO: "talk.refuse",
}
_MAX_SAMPLES = 6


async def small_talk(question: Question, intent: Intent, toolbox: Toolbox) -> Done | Tool | None:
    """The reply, or the tool to start. None for any other intent."""
    handover = toolbox.named(HANDOVER, question)
    if intent in _SENTENCES:
        return Done(question.say(_SENTENCES[intent]), "direct")
    if intent is Intent.ABILITIES:
        return _abilities(question, toolbox)
    if intent is Intent.COMPLAIN:
        return await _apology(question, toolbox, handover)
    if intent is Intent.PERSON:
        return handover or await _contact_details(question, toolbox)
    return None


def _abilities(question: Question, toolbox: Toolbox) -> Done:
    offered = [tool for tool in toolbox.offered(question).values() if tool.name != SEARCH]
    choices = []
    for tool in sorted(offered, key=lambda tool: not tool.is_site_tool)[:_MAX_SAMPLES]:
        examples = [text for text in tool.examples if language_of(text) == question.language]
        if examples and not tool.is_guarded and not tool.sensitive:
            choices.append(Choice(label=examples[0], value=examples[0]))
        elif tool.is_site_tool:
            choices.append(tool_choice(tool, {}, question))
    is_private = any(tool.personal for tool in offered)
    text = question.say("talk.private" if is_private else "talk.abilities")
    return Done(text, "direct", choices=choices or None)


async def _apology(question: Question, toolbox: Toolbox, handover: Tool | None) -> Done:
    asked = [turn.content for turn in question.conversation.turns if turn.role == "user"]
    searches = [await toolbox.peek(search_call(text), question) for text in asked[-1:]]
    done = Done(question.say("talk.sorry_person" if handover else "talk.sorry"), "direct")
    done.related, done.handover = sources.related(searches, []), bool(handover) or None
    return done


async def _contact_details(question: Question, toolbox: Toolbox) -> Done:
    step = await toolbox.peek(search_call(question.say("talk.contact")), question)
    if not (step.found and step.sure):
        # The message may only mention a person, so what the pages say to it stays one tap away.
        asked = await toolbox.peek(search_call(question.text), question)
        related = sources.related([asked], [], with_best=True)
        return Done(question.say("talk.nobody"), "direct", related=related)
    quote = endings.quoted(toolbox.show([step], question))
    return endings.led_by(question.say("talk.reach"), quote)
