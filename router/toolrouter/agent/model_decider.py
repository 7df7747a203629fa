"""The decider for a capable model: it sees every tool, and its own words are the answer."""

import asyncio
from contextlib import aclosing
from dataclasses import replace

from toolrouter.agent import endings, prompts, sources
from toolrouter.agent.grounding import FactChecker
from toolrouter.agent.identifiers import is_date_or_time
from toolrouter.agent.loop import Decision
from toolrouter.agent.pastes import without_blocks
from toolrouter.agent.prompts import Exchange
from toolrouter.agent.replies import StreamedReply
from toolrouter.agent.results import lines_of
from toolrouter.agent.slot import ModelSlot, before_deadline
from toolrouter.agent.streaming import AnswerStream, admits_gap
from toolrouter.agent.toolbox import Toolbox, search_call
from toolrouter.agent.trust import may_show_untrusted
from toolrouter.config import Settings
from toolrouter.conversation import ToolResult
from toolrouter.errors import ModelError
from toolrouter.events import Delta, Done, Ref, Step, strings
from toolrouter.language.detection import count_tokens
from toolrouter.language.text import ends_in_question_mark, split_sentences
from toolrouter.models import Prompt, ToolsUnsupported
from toolrouter.question import Question
from toolrouter.tools import HANDOVER, SEARCH
from toolrouter.tools.tool import Tool

MAX_TOOLS = 30
_EARLIER_MESSAGE_WEIGHT = 0.8  # In shortlisting tools, against 1 for the current message.
_MAX_CONTEXT = 128_000  # Tokens. Some models take far more, at a price.


class ModelDecider:
    """The `Decider` for one question. A failing model raises `ModelError` or `TimeoutError`."""

    def __init__(
        self, question: Question, toolbox: Toolbox, slot: ModelSlot, settings: Settings
    ) -> None:
        self._question, self._toolbox = question, toolbox
        self._slot, self._settings = slot, settings
        self._offered = toolbox.offered(question)
        # With only pages to answer from, the first decision is known, and needs no call.
        self._searches_first = not any(tool.is_site_tool for tool in self._offered.values())
        self._rounds: list[list[Step]] = []
        self._grounded = True
        self.rounds = slot.model.limits.rounds + self._searches_first

    async def decide(self) -> Decision:
        if self._searches_first and not self._rounds:
            return [search_call(self._question.text)]
        for _ in range(1 + self._settings.retry_unreadable):
            if decision := await self._ask_model(last_call=False):
                break
        if isinstance(decision, Done):
            return decision
        # A write among the steps was held back by the guard, so repeating it is no loop.
        writes = [name for name, tool in self._offered.items() if tool.writes]
        made = [step.call for step in self._question.steps if step.tool not in writes]
        return decision if any(call not in made for call in decision) else []

    async def review(self, steps: list[Step]) -> Done | None:
        self._rounds.append(steps)
        for step in steps:
            tool = self._offered.get(step.tool)
            if tool and tool.pasted and step.fault != "arguments":
                return endings.code_block(step) if step.ok else endings.failed(self._question, step)
        is_refused = all(step.fault == "refused" and self._is_verbatim(step) for step in steps)
        is_final = all(step.found and step.result.final for step in steps)
        if steps and (is_refused or (is_final and not self._has_more_to_do(steps))):
            return self._verbatim(steps)
        return None

    async def answer(self) -> Done:
        steps = self._question.steps
        seen = [step for round_steps in self._rounds for step in round_steps]
        if unseen := [step for step in steps if not any(step is other for other in seen)]:
            self._rounds.append(unseen)
        if any(step.found for step in steps):
            if self._must_quote():
                return self._verbatim(self._latest_findings())
            if isinstance(done := await self._ask_model(last_call=True), Done):
                return done
            if len(self._rounds) >= self.rounds:  # It would have gone on.
                return replace(endings.from_results(self._question, steps), incomplete=True)
        return endings.from_results(self._question, steps)

    def _is_verbatim(self, step: Step) -> bool:
        """Whether the owner has made this step's text the answer, with `final` or `ToolError`."""
        tool = self._offered.get(step.tool)
        is_answer = step.fault == "refused" or (step.found and step.result.final)
        return is_answer and tool is not None and (sources.is_pinned(step) or not tool._builtin)

    def _has_more_to_do(self, steps: list[Step]) -> bool:
        """Whether a model could add anything to results that are already worded for visitors."""
        if steps[0].tool == SEARCH:
            return False
        called = {step.tool for step in steps}
        if any(tool.is_site_tool and name not in called for name, tool in self._offered.items()):
            return True
        earlier = [step for step in self._question.steps if step.tool not in called]
        return not any(map(self._is_verbatim, steps)) and any(step.found for step in earlier)

    def _latest_findings(self) -> list[Step]:
        rounds = [steps for steps in self._rounds if any(step.found for step in steps)]
        return rounds[-1] if rounds else []

    def _must_quote(self) -> bool:
        return self._settings.answers == "quoted" or any(
            map(self._is_verbatim, self._latest_findings())
        )

    def _verbatim(self, steps: list[Step]) -> Done:
        refusals = "\n\n".join(step.text for step in steps if step.fault == "refused")
        if not any(step.found for step in steps) and refusals:
            return Done(refusals, "quoted")
        return endings.led_by(refusals, endings.from_results(self._question, steps))

    async def _ask_model(self, last_call: bool) -> Decision:
        try:
            return await self._call(last_call)
        except ToolsUnsupported:  # From now on the model is offered its tools in the prompt.
            return await self._call(last_call)

    async def _call(self, last_call: bool) -> Decision:
        """One model call, whose words are checked and streamed. Empty if it gave nothing usable."""
        question, slot, model = self._question, self._slot, self._slot.model
        prompt, refs, checker = await asyncio.to_thread(self._prompt, last_call)
        stream = AnswerStream(question, refs, lambda sentence: self._check(checker, sentence))
        reply = StreamedReply(is_prose_expected=not prompt.schema or bool(question.steps))
        must_quote = self._must_quote()
        try:
            async with before_deadline(question):
                await slot.take()
                only_words = last_call and not prompt.tools
                pieces = model.write(prompt) if only_words else model.stream_decision(prompt)
                with slot.traced_call(prompt) as recorded:
                    async with aclosing(pieces):
                        async for piece in pieces:
                            words = reply.add(piece)
                            recorded[:] = [reply.native_calls or reply.raw]
                            await stream.add("" if must_quote else words)
                            is_settled = stream.problem or (must_quote and reply.is_long)
                            # Native calls follow the words, so such a reply is read to its end.
                            if is_settled and (last_call or not prompt.tools):
                                break
        except (ModelError, TimeoutError) as exc:
            if not stream.shown:
                raise
            await slot.give_up(exc)
            return self._end_stream(stream, incomplete=True)

        cut = prompt.usage.cut
        if calls := reply.calls():
            if last_call and stream.shown:
                return self._end_stream(stream, incomplete=True)
            return slot.as_model_calls(calls, prompt)
        rest = reply.finish()
        if must_quote:
            return await self._quote_instead(reply.words, stream, checker)
        await stream.add(rest, ended=not cut)
        question.note("check", fault=stream.problem, passed=len(stream.shown))
        if stream.shown:
            return self._end_stream(stream, incomplete=cut)
        if stream.admits_gap:
            pages = [step for step in question.steps if step.tool == SEARCH]
            return endings.from_results(question, pages, doubted=True)
        is_refuted = stream.problem and any(step.found for step in question.steps)
        return self._verbatim(self._latest_findings()) if is_refuted else []

    async def _quote_instead(
        self, words: str, stream: AnswerStream, checker: FactChecker
    ) -> Decision:
        """The results word for word. Of the model's words, only a closing question is kept."""
        question, findings = self._question, self._latest_findings()
        if admits_gap(words):
            return endings.from_results(question, findings, doubted=True)
        done = self._verbatim(findings) if findings else Done("", "direct")
        asked = split_sentences(words)[-1] if ends_in_question_mark(words) else ""
        if asked and not await asyncio.to_thread(checker.problem, asked):
            stream.send(f"{done.text}\n\n{asked}")
            return replace(done, text=stream.whole_text)
        return done if findings else []

    def _check(self, checker: FactChecker, sentence: str) -> str:
        problem = checker.problem(sentence)
        if problem and self._settings.answers == "written":  # It is shown, and only flagged.
            self._grounded = False
            return ""
        return problem

    def _end_stream(self, stream: AnswerStream, incomplete: bool) -> Done:
        """The ending for words that the visitor has already seen."""
        question = self._question
        found = [step for step in question.steps if step.found]
        done = Done(stream.whole_text, "written" if found else "direct", stream.cited, incomplete)
        done.grounded = self._grounded
        if stream.admits_gap:
            done.kind, done.sure = "written" if stream.cited else "declined", False
            done.related = sources.related(found, done.refs, with_best=True)
            return done
        if stream.problem and found:
            quote = endings.quoted(self._latest_findings())
            question.emit(Delta(f"\n\n{quote.text}"))
            done.text += f"\n\n{quote.text}"
            done.refs = list(dict.fromkeys([*done.refs, *quote.refs]))
        done.incomplete |= bool(stream.problem and not found)
        tool_refs = [ref for step in found if step.tool != SEARCH for ref in step.refs]
        done.refs = list(dict.fromkeys([*done.refs, *tool_refs]))
        if found and not done.refs and all(step.tool == SEARCH for step in found):
            done.refs = sources.used_by(stream.shown, found)
            done.sure = not done.refs or any(step.sure for step in found)
        return done

    def _prompt(self, last_call: bool) -> tuple[Prompt, list[Ref], FactChecker]:
        """The prompt, the sources that it numbers, and a checker of what it holds. Blocking."""
        question, model = self._question, self._slot.model
        tools, native, prose = self._shortlist(), model.native_tools, self._searches_first
        message = question.text
        if any(tool.pasted for tool in tools) and not question.steps:
            message = without_blocks(message)  # It is for a tool, which code hands it to.
        question.read_untrusted |= may_show_untrusted(question, message, self._offered)

        refs: list[Ref] = []
        rounds = [[_numbered(step, refs) for step in steps] for steps in self._rounds]
        results = [result.text for results in rounds for result in results if result.ok]
        situation = prompts.situation(question, tools)
        current = Exchange(f"{message}\n\n{situation}", rounds)
        system = prompts.system_prompt(tools, self._settings.instructions, native, prose)
        offer = [prompts.describe(tool) for tool in tools] if native else []
        limits = model.limits
        cap = limits.answer_tokens if last_call or prose else limits.decision_tokens
        # A quarter is held back, since tokens are only estimated.
        usable = (min(limits.context_size, _MAX_CONTEXT) - cap) * 3 // 4
        room = usable - count_tokens(f"{system}{offer}")
        earlier = prompts.earlier_exchanges(question.conversation, question.read_untrusted)
        exchanges = prompts.fit(earlier, current, max(room, 200))
        if self._searches_first:  # The model did not make this call, so it is not shown as its own.
            current.message += "\n" + "\n".join(map(prompts.result_block, current.rounds.pop(0)))

        prompt = Prompt(
            "write" if last_call else "decide",
            prompts.messages(system, exchanges, native, prose, last_call),
            cap,
            schema=None if native or prose or last_call else prompts.decision_schema(tools),
            tools=offer,
            large=question.large or sum(step.found for step in question.steps) > 1,
        )
        context = [text for exchange in exchanges[:-1] for text in exchange.texts]
        context += [self._settings.instructions, situation, *(ref.url for ref in refs)]
        context += [str(prompts.describe(tool)) for tool in tools if tool.is_site_tool]
        context += [ref.url for step in question.steps for ref in step.refs]
        lookups = [step for step in question.steps if step.ok and step.tool != SEARCH]
        context += [
            text for step in lookups for text in strings(step.args) if is_date_or_time(text)
        ]
        rows = sum(len(lines_of(step.whole_text)) for step in lookups)
        return prompt, refs, FactChecker(results, context, question.text, rows)

    def _shortlist(self) -> list[Tool]:
        """The tools to offer: all or, past `MAX_TOOLS`, the best matches and any already used."""
        question, tools = self._question, self._offered
        if len(tools) <= MAX_TOOLS:
            return list(tools.values())
        asked = [turn.content for turn in question.conversation.turns[-4:] if turn.role == "user"]
        scores = self._toolbox.scores(question.text, question.tool_access)
        for text in asked:
            for name, score in self._toolbox.scores(text, question.tool_access).items():
                scores[name] = max(scores[name], score * _EARLIER_MESSAGE_WEIGHT)
        wanted = {SEARCH, HANDOVER, *sorted(scores, key=scores.__getitem__)[-MAX_TOOLS:]}
        wanted |= {result.tool for result in (*question.conversation.results, *question.results)}
        wanted |= {name for tool in wanted & tools.keys() for name in tools[tool].lookups.values()}
        return [tool for name, tool in tools.items() if name in wanted]


def _numbered(step: Step, refs: list[Ref]) -> ToolResult:
    """A step as the model reads it. Each section gets a number, and its ref is added to `refs`."""
    sections = []
    for ref, text in sources.sections(step).items():
        if ref not in refs:
            refs.append(ref)
            sections.append(f"[{len(refs)}] {text}")
    text = "\n\n".join(sections) or ("Nothing new." if sources.sections(step) else step.text)
    return ToolResult(step.tool, step.args, text, step.ok)
