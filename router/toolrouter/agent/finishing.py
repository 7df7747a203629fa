"""What every ending gets before it is sent, and what the conversation keeps of it."""

from collections.abc import Mapping
from dataclasses import replace

from toolrouter.agent.identifiers import codes_in, identifiers_in
from toolrouter.agent.items import Item, best_matches, features
from toolrouter.agent.results import lines_of
from toolrouter.agent.streaming import streamed_text
from toolrouter.agent.trust import steps_with_output
from toolrouter.conversation import Turn
from toolrouter.events import Delta, Done
from toolrouter.question import Question
from toolrouter.search import Findings
from toolrouter.tools import SEARCH
from toolrouter.tools.tool import Tool

_TITLE_CHARS = 80
_SHORT_LIST = 20  # Lines that can be read without holding up the event loop.


def finish(question: Question, done: Done, tools: Mapping[str, Tool]) -> Done:
    """Send the rest of the ending's text, and return the ending as the visitor gets it."""
    done = replace(done)
    # Only a model's words are streamed before the ending.
    streamed = streamed_text(question)
    if not done.text.startswith(streamed):  # It spoke, and then made a call.
        done.text = f"{streamed}\n\n{done.text}"
    if rest := done.text[len(streamed) :]:
        question.emit(Delta(rest))
    if done.choices:  # For a client that shows only text, where a number picks one.
        labels = [" ".join(choice["label"].split()) for choice in done.choices]
        listing = "\n\n" + "\n".join(f"{n}. {label}" for n, label in enumerate(labels, 1))
        question.emit(Delta(listing))
        done.text += listing

    steps = [step for step in question.steps if step.ok and step.tool in tools]
    if any(tools[step.tool].sensitive and step.result.final for step in steps):
        done.changed = True
    may_change = any(tool.writes or tool.sensitive for tool in tools.values())
    if streamed and may_change and not done.changed:
        done.unchanged = True
    done.incomplete |= any(step.result.cut for step in steps) and not done.choices
    return done


def add_to_conversation(question: Question, done: Done, tools: Mapping[str, Tool]) -> None:
    """Append the message and its reply, and note what the next message may refer to."""
    conversation, steps = question.conversation, question.steps
    outputs = steps_with_output(question)
    is_trusted = not question.read_untrusted and not question.pasted
    is_trusted &= all(step.tool in tools and tools[step.tool].is_trusted for step in outputs)
    is_from_pages = any(isinstance(step.result, Findings) for step in outputs)
    titles = [ref.title[:_TITLE_CHARS] for ref in done.refs[:3]] if is_from_pages else []
    code_asks = done.kind == "clarify"
    has_question_mark = "?" in done.text or "？" in done.text
    model_asks = question.capable and has_question_mark and not code_asks and not done.confirm
    asks = code_asks or model_asks
    is_talk = done.kind == "direct" and not (asks or steps)
    conversation.turns += [
        Turn(
            "user",
            question.text,
            pasted=question.pasted,
            is_button=bool(question.call),
            is_small_talk=is_talk,
        ),
        Turn(
            "assistant",
            done.text,
            trusted=is_trusted,
            is_small_talk=is_talk,
            titles=titles,
            results=question.results,
        ),
    ]
    # After a model's question, a typed number answers it and must not pick a button.
    conversation.choices = [] if model_asks else done.choices or []
    conversation.expects_reply = asks or (question.capable and done.kind == "direct")
    # When the pages answer and tools are offered, keep the focus: their buttons need that item.
    is_aside = done.choices and all(step.tool == SEARCH for step in steps)
    if done.confirm or (steps and not is_aside):
        conversation.focus = _focus(question, done, tools)
    conversation.trim(keep_all_turns=question.owner)


def _focus(question: Question, done: Done, tools: Mapping[str, Tool]) -> list[str]:
    """The identifiers of the one item that this reply is about, if it is about one."""
    if done.confirm:
        return [id for _, id in identifiers_in(tools[done.confirm["tool"]], done.confirm["args"])]
    steps = [step for step in question.steps if step.tool != SEARCH]
    shown = [step for step in steps if step.tool == steps[-1].tool]  # Others only led up to it.
    if len(shown) != 1 or not shown[0].found or shown[0].tool not in tools:
        return []
    step, tool = shown[0], tools[shown[0].tool]
    lines = lines_of(step.whole_text)
    if 1 < len(lines) <= _SHORT_LIST:  # The message may have asked about one of them.
        listed = [Item(line, line) for line in lines]
        message = question.conversation.task.request if question.call else question.text
        lines = [item.label for item in best_matches(listed, features(message, True))]
    asked_for = [id for _, id in identifiers_in(tool, step.args)]
    if tool.writes:  # Its first identifier is the item that it acted on.
        asked_for = asked_for[:1]
    return asked_for + (codes_in(lines[0][:200]) if len(lines) == 1 else [])
