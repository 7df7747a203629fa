"""The decider without a capable model: it acts when it is sure, and otherwise offers buttons."""

import asyncio
import re
from dataclasses import replace
from typing import Protocol

from toolrouter.agent import arguments, endings, forms, routing, sources
from toolrouter.agent.call_builder import CallBuilder
from toolrouter.agent.cards import call_choice, tool_choice
from toolrouter.agent.intents import SMALL_TALK, Intent, Intents
from toolrouter.agent.paste_tools import PasteTools
from toolrouter.agent.pastes import without_blocks
from toolrouter.agent.picker import ItemPicker
from toolrouter.agent.routing import Ranking
from toolrouter.agent.small_model import SmallModel
from toolrouter.agent.small_talk import small_talk
from toolrouter.agent.toolbox import Toolbox, search_call
from toolrouter.conversation import Task, ToolCall
from toolrouter.events import Call, Choice, Done, Json, Step
from toolrouter.question import Question
from toolrouter.tools import SEARCH
from toolrouter.tools.tool import Tool

Decision = list[Call] | Done


class Personal(Protocol):
    """The owner's own assistant, as far as this decider needs it."""

    async def call_for(self, question: Question, intent: Intent) -> Call | None: ...
    def may_start(self, tool: Tool, question: Question) -> bool: ...
    async def ending_after(self, question: Question, step: Step) -> Done | None: ...
    async def fallback(self, question: Question) -> Call | None: ...


class ButtonDecider:
    """Decides for one question."""

    rounds = 2

    def __init__(
        self,
        question: Question,
        toolbox: Toolbox,
        model: SmallModel,
        intents: Intents,
        paste_tools: PasteTools,
        personal: Personal | None,
    ) -> None:
        self._question, self._toolbox, self._model = question, toolbox, model
        self._intents, self._paste_tools = intents, paste_tools
        self._personal = personal if question.owner else None
        self._tools = toolbox.offered(question)
        self._task = question.conversation.task
        self._picker = ItemPicker(question, toolbox)
        self._builder = CallBuilder(question, toolbox, self._picker, model)
        self._ranking: Ranking | None = None
        self._steps: list[Step] = []
        self._is_guess = False  # Code chose the tool, and nothing exact bears the choice out.
        self._has_guessed_args = False  # Then a refusal may be code's mistake, and is not shown.

    async def decide(self) -> Decision:
        question = self._question
        if self._steps:
            return await self._after_first_round()
        earlier = replace(self._task)
        self._task.unfinished, self._task.asked = None, ""
        if question.call:
            return await self._pressed(question.call, earlier)

        words = without_blocks(question.text)
        intent = Intent.OTHER
        if words == question.text:
            intent = await asyncio.to_thread(self._intents.classify, words, bool(self._personal))
        if decision := await self._continued(earlier, intent):
            return decision
        if intent not in SMALL_TALK:
            self._task.begin(question.text)
        if self._personal and (call := await self._personal.call_for(question, intent)):
            return await self._builder.complete(self._tools[call.tool], call.args, question.text)
        if intent is not Intent.OTHER and await self._is_request():
            return await self._route()
        if intent is Intent.NO and (choices := await self._offers_despite_no()):
            return Done(question.say("ask.offer"), "clarify", choices=choices)
        reply = await small_talk(question, intent, self._toolbox)
        if isinstance(reply, Tool):
            return await self._builder.complete(reply, {}, question.text)
        return reply or await self._route()

    async def review(self, steps: list[Step]) -> Done | None:
        question, step = self._question, steps[-1] if steps else None
        self._steps += steps
        tool = self._tools.get(step.tool) if step else None
        if not (step and tool) or tool.name == SEARCH or (self._task.goal and step.found):
            return None
        if not step.found and self._is_guess:
            return None
        if not step.ok:
            return self._failure(tool, step)
        if not step.found:
            return None
        if tool.pasted:
            return endings.code(step)
        if self._personal and (ending := await self._personal.ending_after(question, step)):
            return ending
        return await self._from_tool(tool, steps)

    async def answer(self) -> Done:
        question = self._question
        searches = [step for step in question.steps if step.tool == SEARCH]
        steps = [step for step in self._steps if step.tool != SEARCH] + searches[-1:]
        refusals = [step for step in steps if step.fault == "refused"]
        if refusals and not any(step.found for step in steps) and not self._has_guessed_args:
            return endings.failed(question, refusals[-1])
        done = await self._model.answer(steps)
        in_doubt = not done.sure or bool(question.withdrew)
        tried = [step.tool for step in steps]
        tried += [step.tool for step in question.ran.values() if step.ok and not step.found]
        choices = self._offers(in_doubt, leave_out=tried)
        empty = [self._tools[step.tool] for step in steps if step.ok and not step.found]
        if not done.sure and empty and empty[0].is_site_tool:
            action = tool_choice(empty[0], {}, question)["label"]
            text = question.say("tool.empty", action=action)
            done = self._with_page(Done(text, "declined", sure=False))
        elif done.kind == "declined" and choices:
            is_likely = bool(self._offers(False, tried))  # Then the pages were never meant.
            done.text = f"{'' if is_likely else done.text}\n\n{question.say('ask.tool')}".strip()
        return replace(done, choices=choices or None)

    async def _pressed(self, call: Call, earlier: Task) -> Decision:
        """A button, a form, or a program's own call."""
        question, task, tool = self._question, self._task, self._tools[call.tool]

        def is_this(choice: Choice) -> bool:
            return (choice.get("tool"), choice.get("args")) == (call.tool, call.args)

        is_offered = any(map(is_this, question.conversation.choices))
        if not is_offered and not (earlier.unfinished and earlier.unfinished.tool == call.tool):
            task.begin("")
        task.alternatives = [
            choice
            for choice in task.alternatives
            if not is_this(choice) and (choice["tool"] != call.tool or choice["args"])
        ]
        question.pasted = any(name in call.args for name in tool.pasted)
        return await self._builder.complete(tool, call.args, task.request if is_offered else "")

    async def _continued(self, earlier: Task, intent: Intent) -> Decision | None:
        """A message that answers our question, or follows up on the call before it."""
        question, builder, waiting = self._question, self._builder, earlier.unfinished
        if waiting and (tool := self._tools.get(waiting.tool)):
            args = await builder.with_reply(tool, waiting.args, earlier.asked, intent)
            if args is not None:
                return await builder.complete(tool, args, self._task.request)
        if not waiting and (repeated := await self._repeated_lookup()):
            return repeated
        if not (last := question.withdrew or waiting) or not (tool := self._tools.get(last.tool)):
            return None
        if corrected := await self._corrected(tool, last):
            return corrected
        return self._abandoned(tool) if intent is Intent.NO else None

    async def _repeated_lookup(self) -> Decision | None:
        """The last lookup with the new value of a brief follow-up, such as "And on Friday?"."""
        read = self._question.conversation.last_call
        tool = self._tools.get(read.tool) if read and read.ok else None
        if not (read and tool and tool.is_site_tool and self._question.is_brief):
            return None
        if tool.writes or tool.sensitive or await self._wants_another_write(tool):
            return None
        args = await self._builder.revised(tool, read.args)
        return await self._builder.complete(tool, args, "") if args else None

    async def _corrected(self, tool: Tool, last: ToolCall) -> Decision | None:
        """The withdrawn or unfinished call, with the other values that the message gives."""
        question = self._question
        if question.is_asking or await self._wants_another_write(tool):
            return None
        args = await self._builder.revised(tool, last.args)
        if args is None:
            return None
        would_make_card = question.withdrew and not tool.missing(args)
        if would_make_card and not await asyncio.to_thread(self._only_corrects, tool, last, args):
            return await self._offer_revision(tool, last, ToolCall(tool.name, args))
        self._task.request = question.text
        return await self._builder.complete(tool, args, question.text)

    def _abandoned(self, tool: Tool) -> Done:
        """The ending after a no to a card or to our question."""
        question = self._question
        question.conversation.withdrawn = []
        done = Done(question.say("action.refused"), "direct")
        if not question.withdrew:
            return done
        # "No, don't, move it instead" may want something else done with the same item.
        self._task.begin(question.text)
        lookups = self._toolbox.lookups(question)
        listing = [lookups.find(tool, name) for name in tool.properties]
        users = [user for lookup in listing[:1] if lookup for user in lookups.users_of(lookup)]
        choices = [tool_choice(user, {}, question) for user in users if user.writes]
        return replace(done, outcome="refused", choices=choices if len(choices) > 1 else None)

    def _only_corrects(self, tool: Tool, old: ToolCall, args: Json) -> bool:
        """Whether the message says nothing but the new values, perhaps after a no. It blocks."""
        message = self._question.text
        opening, *rest = re.split("[,，]", message, maxsplit=1)
        if rest and self._intents.plain_intent(opening) is Intent.NO:
            message = rest[0]
        return self._builder.is_only_correction(message, tool, old.args, args)

    async def _offer_revision(self, tool: Tool, old: ToolCall, new: ToolCall) -> Done:
        """Buttons for both calls: "I meant the lamp" and "keep the lamp" name the same item."""
        question = self._question
        self._task.begin(question.text)
        ranking = await routing.rank(question, self._toolbox, self._paste_tools, self._picker)
        self._ranking = ranking
        lookups = self._toolbox.lookups(question)
        choices = [call_choice(tool, call, question, lookups) for call in (new, old)]
        choices += self._offers(in_doubt=False, leave_out=[tool.name])[:3]
        return self._with_page(Done(question.say("ask.offer"), "clarify", choices=choices))

    @property
    def _just_looked(self) -> bool:
        """Whether the last reply was a lookup of one item."""
        conversation = self._question.conversation
        tool = self._tools.get(conversation.last_call.tool) if conversation.last_call else None
        return bool(conversation.focus and tool and not tool.writes)

    async def _offers_despite_no(self) -> list[Choice]:
        """A request to keep, stop or drop something reads like a no, so its tool is offered."""
        question = self._question
        if not self._just_looked and await self._is_plain():
            return []
        return [tool_choice(self._tools[name], {}, question) for name in await self._likely_tools()]

    async def _is_plain(self) -> bool:
        intent = await asyncio.to_thread(self._intents.plain_intent, self._question.text)
        return intent is not Intent.OTHER

    async def _is_request(self) -> bool:
        """Whether a message that only resembles small talk is for a lookup or for the pages."""
        question = self._question
        if await self._is_plain():
            return False
        if any(not self._tools[name].writes for name in await self._likely_tools()):
            return True
        search = await self._toolbox.peek(search_call(question.text), question)
        return search.found and search.sure

    async def _likely_tools(self) -> list[str]:
        question = self._question
        scores = await asyncio.to_thread(self._toolbox.scores, question.text, question.tool_access)
        return [name for name in scores if scores[name] >= 2 * routing.MIN_SCORE]

    async def _wants_another_write(self, tool: Tool) -> bool:
        question = self._question
        scores = await asyncio.to_thread(self._toolbox.scores, question.text, question.tool_access)
        best = max((scores[name] for name in scores if self._tools[name].writes), default=0)
        return best >= max(scores.get(tool.name, 0) + routing.MIN_LEAD, routing.MIN_SCORE)

    async def _route(self) -> Decision:
        question = self._question
        ranking = await routing.rank(question, self._toolbox, self._paste_tools, self._picker)
        self._ranking = ranking
        likely = ranking.choices(question, in_doubt=False)
        self._task.alternatives = [c for c in likely if self._tools[c["tool"]].writes]
        scores = {tool.name: ranking.scores[tool.name] for tool in ranking.tools[:3]}
        scores[SEARCH] = max(ranking.page_score, routing.MIN_SCORE if ranking.search.found else 0)
        shortlist = sorted(scores, key=lambda name: -scores[name])
        question.note(
            "route", shortlist=shortlist, scores={n: round(scores[n], 3) for n in shortlist}
        )

        tool = await self._winner(ranking)
        if tool and (not self._personal or self._personal.may_start(tool, question)):
            return await self._start(tool, ranking)
        if self._personal and not ranking.search.found:
            return [await self._personal.fallback(question) or ranking.search.call]
        return [search_call(question.text)]

    async def _winner(self, ranking: Ranking) -> Tool | None:
        """The tool to start. Reading is harmless, so only a read may win without a clear lead."""
        if not (leaders := ranking.leaders):
            return None
        best, withdrew = leaders[0], self._question.withdrew
        if best.writes or best.sensitive or best.pasted:
            lookups = self._toolbox.lookups(self._question)
            own_lookups = [lookups.find(best, name) for name in best.properties]
            own_lists = [read for read in own_lookups if read and read.needs_visitor]
            if best.writes and own_lists and self._question.is_asking and not self._just_looked:
                # "Is it cancelled?" and "Could you cancel it?" differ only in their grammar.
                is_own_case = best.name in ranking.favoured or self._question.conversation.cards
                return own_lists[0] if is_own_case or not ranking.search.sure else None
            has_rival = any(not any(tool is own for own in own_lookups) for tool in leaders[1:])
            # "How does cancelling work?" names nothing to cancel, and the pages answer it.
            is_close = ranking.search.sure and ranking.scores[best.name] < 2 * ranking.page_score
            is_about_it = is_close and best.name not in ranking.favoured
            is_corrected = withdrew and withdrew.tool == best.name
            pasted = ranking.pasted.get(best.name)
            is_other_work = pasted and arguments.asks_for_other_work(pasted.request, best)
            return None if has_rival or is_about_it or is_corrected or is_other_work else best
        reads = [tool for tool in leaders if not (tool.writes or tool.sensitive or tool.pasted)]
        if len(reads) > 1 and self._model.is_available:
            decision = await self._model.decide(reads)
            chosen = decision[0].tool if isinstance(decision, list) else ""
            reads.sort(key=lambda tool: tool.name != chosen)
        return reads[0]

    async def _start(self, tool: Tool, ranking: Ranking) -> Decision:
        question = self._question
        args = (
            ranking.pasted[tool.name].args if tool.pasted else arguments.guess(tool, question.text)
        )
        question.pasted = bool(tool.pasted and args)
        self._has_guessed_args = bool(args and not tool.pasted)
        self._task.alternatives = [c for c in self._task.alternatives if c["tool"] != tool.name]
        decision = await self._builder.complete(tool, args, question.text)
        if not isinstance(decision, Done):
            lookups = self._toolbox.lookups(question)
            takes_item = any(lookups.takes_item(tool, name) for name in decision[0].args)
            self._is_guess = not (tool.pasted or tool.needs_visitor or tool.sensitive or takes_item)
            return decision
        if decision.sign_in and ranking.search.found:  # The pages may answer a guest too.
            quote = endings.from_results(question, self._toolbox.show([ranking.search], question))
            return replace(quote, text=f"{quote.text}\n\n{decision.text}", sign_in=True)
        others = self._offers(in_doubt=False, leave_out=[tool.name])[:3]
        return self._with_page(
            replace(decision, choices=[*(decision.choices or []), *others] or None)
        )

    async def _after_first_round(self) -> Decision:
        """Go on with the call that a lookup served, or recover from a guess that failed."""
        question, step, goal = self._question, self._steps[-1], self._task.goal
        if goal and goal.tool in self._tools:
            self._task.goal = None
            return await self._builder.complete(
                self._tools[goal.tool], goal.args, self._task.request
            )
        if step.tool == SEARCH or not self._ranking:
            return []
        search = self._ranking.search
        if not step.ok and self._model.is_available and not (search.found and search.sure):
            decision = await self._model.decide([self._tools[step.tool]])
            call = decision[0] if isinstance(decision, list) else step.call
            is_new = call.tool == step.tool and call != step.call
            if is_new and arguments.has_only_given_numbers(call.args, question.text):
                return [call]
        if self._personal and not search.found:
            return [await self._personal.fallback(question) or search.call]
        return [search_call(question.text)]

    def _failure(self, tool: Tool, step: Step) -> Done:
        """A personal tool that reads the message itself refuses by asking for more of it."""
        asked = [name for name in step.args if arguments.kind_of(tool, name) == "message"]
        if tool.personal and asked and step.fault == "refused":
            self._task.unfinished, self._task.asked = ToolCall(tool.name, step.args), asked[0]
            return Done(step.text, "clarify")
        return endings.failed(self._question, step)

    async def _from_tool(self, tool: Tool, steps: list[Step]) -> Done:
        """A tool's result, with the tools that act on its items and whatever else may be meant."""
        question = self._question
        users = self._toolbox.lookups(question).users_of(tool)
        is_quoted = question.call or users or tool.needs_visitor
        done = endings.quoted(steps) if is_quoted else await self._model.answer(steps)
        if any(arguments.is_site_query(tool, name) for name in steps[-1].args):
            done.form = forms.form_for(tool, steps[-1].args, question)
        is_likely = self._ranking and self._ranking.scores[tool.name] >= 2 * routing.MIN_SCORE
        in_doubt = tool.is_site_tool and not tool.personal and not is_likely
        choices = self._offers(in_doubt, leave_out=[tool.name])
        choices = [choice for choice in choices if self._tools[choice["tool"]].is_site_tool]
        choices += [tool_choice(user, {}, question) for user in users]
        unique = list({choice["tool"]: choice for choice in choices}.values())
        done.choices = unique[: forms.MAX_CHOICES] or None
        return self._with_page(done) if tool.is_site_tool else done

    def _offers(self, in_doubt: bool, leave_out: list[str] | None = None) -> list[Choice]:
        choices = self._ranking.choices(self._question, in_doubt) if self._ranking else []
        return [choice for choice in choices if choice["tool"] not in (leave_out or [])]

    def _with_page(self, done: Done) -> Done:
        """The pages may have been meant after all, so their answer stays one tap away."""
        searches = [self._ranking.search] if self._ranking else []
        return replace(done, related=sources.related(searches, done.refs, with_best=True)[:1])
