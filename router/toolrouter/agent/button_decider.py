"""The decider without a capable model: it acts when it is sure, and otherwise offers buttons.

A message is tried as a pressed button, a follow-up, a command of the owner's and small talk, in
that order. Any other is routed: the tools and the search are ranked, and a clear winner starts.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from toolrouter.agent import arguments, endings, forms, routing
from toolrouter.agent.call_builder import CallBuilder
from toolrouter.agent.cards import tool_choice, tool_label
from toolrouter.agent.follow_ups import FollowUps
from toolrouter.agent.intents import SMALL_TALK, Intent, Intents
from toolrouter.agent.loop import Decision
from toolrouter.agent.paste_tools import PasteTools
from toolrouter.agent.pastes import has_block
from toolrouter.agent.picker import ItemPicker
from toolrouter.agent.routing import Ranking
from toolrouter.agent.small_model import SmallModel
from toolrouter.agent.small_talk import small_talk
from toolrouter.agent.toolbox import Toolbox, search_call
from toolrouter.conversation import Task, ToolCall
from toolrouter.events import Call, Choice, Done, Step
from toolrouter.question import Question
from toolrouter.tools import SEARCH
from toolrouter.tools.tool import Tool


class Personal(Protocol):
    """What this decider needs of `personal.assistant.PersonalAssistant`."""

    async def call_for(self, question: Question, intent: Intent) -> Call | None: ...
    def may_start(self, tool: Tool, question: Question) -> bool: ...
    async def ending_after(self, question: Question, step: Step) -> Done | None: ...
    async def fallback(self, question: Question) -> Call | None: ...


class ButtonDecider:
    """The `Decider` for one question, when there is a small model or none."""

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
        self._follow_ups = FollowUps(
            question, toolbox, intents, paste_tools, self._picker, self._builder
        )
        self._ranking: Ranking | None = None  # Set only if the message was routed.
        self._steps: list[Step] = []
        self._tool_is_guess = False  # Only its score chose the tool, so the search is a fallback.
        self._args_are_guess = False  # A refusal may then be our mistake, and is not shown.

    async def decide(self) -> Decision:
        question = self._question
        if self._steps:
            return await self._decide_second_round()
        previous = replace(self._task)
        self._task.unfinished, self._task.asked = None, ""
        if question.call:
            return await self._handle_button(question.call, previous)

        intent = await self._classify()
        if decision := await self._follow_ups.decide(previous, intent):
            return decision
        if intent not in SMALL_TALK:
            self._task.begin(question.text)
        if self._personal and (call := await self._personal.call_for(question, intent)):
            return await self._builder.complete(self._tools[call.tool], call.args, question.text)
        if intent is not Intent.OTHER and await self._only_resembles_small_talk():
            return await self._route()
        if intent is Intent.NO and (choices := await self._choices_despite_no()):
            return Done(question.say("ask.offer"), "clarify", choices=choices)
        reply = await small_talk(question, intent, self._toolbox)
        if isinstance(reply, Tool):
            return await self._builder.complete(reply, {}, question.text)
        return reply or await self._route()

    async def review(self, steps: list[Step]) -> Done | None:
        self._steps += steps
        if not steps:
            return None
        step = steps[-1]
        tool = self._tools.get(step.tool)
        if not tool or tool.name == SEARCH:
            return None
        if not step.ok and not self._tool_is_guess:
            return self._answer_failure(tool, step)
        if not step.found or self._task.goal:  # The second round searches, or resumes the goal.
            return None
        if tool.pasted:
            return endings.code_block(step)
        if self._personal and (ending := await self._personal.ending_after(self._question, step)):
            return ending
        return await self._answer_from_tool(tool, steps)

    async def answer(self) -> Done:
        question = self._question
        searches = [step for step in question.steps if step.tool == SEARCH]
        steps = [step for step in self._steps if step.tool != SEARCH] + searches[-1:]
        refusals = [step for step in steps if step.fault == "refused"]
        if refusals and not any(step.found for step in steps) and not self._args_are_guess:
            return endings.failed(question, refusals[-1])

        done = await self._model.answer(steps)
        tried = [step.tool for step in steps]
        tried += [step.tool for step in question.ran.values() if step.ok and not step.found]
        choices = self._tool_choices(tried, in_doubt=not done.sure or bool(question.withdrew))
        found_nothing = [self._tools[step.tool] for step in steps if step.ok and not step.found]
        if not done.sure and found_nothing and found_nothing[0].is_site_tool:
            text = question.say("tool.empty", action=tool_label(found_nothing[0], question))
            done = self._with_best_page(Done(text, "declined", sure=False))
        elif done.kind == "declined" and choices:
            if self._tool_choices(tried, in_doubt=False):
                done.text = ""  # A tool was probably meant, so "nothing found" would mislead.
            done.text = f"{done.text}\n\n{question.say('ask.tool')}".strip()
        return replace(done, choices=choices or None)

    async def _handle_button(self, call: Call, previous: Task) -> Decision:
        """Complete the call that the request names: a button's, a form's or an API client's."""
        question, task, tool = self._question, self._task, self._tools[call.tool]

        def is_pressed(choice: Choice) -> bool:
            return (choice.get("tool"), choice.get("args")) == (call.tool, call.args)

        def only_starts_tool(choice: Choice) -> bool:
            return choice["tool"] == call.tool and not choice["args"]

        was_offered = any(map(is_pressed, question.conversation.choices))
        continues_task = previous.unfinished and previous.unfinished.tool == call.tool
        if not was_offered and not continues_task:
            task.begin("")
        task.alternatives = [
            choice
            for choice in task.alternatives
            if not is_pressed(choice) and not only_starts_tool(choice)
        ]
        question.pasted = any(name in call.args for name in tool.pasted)
        return await self._builder.complete(tool, call.args, task.request if was_offered else "")

    async def _classify(self) -> Intent:
        text = self._question.text
        if has_block(text):
            return Intent.OTHER
        return await asyncio.to_thread(self._intents.classify, text, bool(self._personal))

    async def _only_resembles_small_talk(self) -> bool:
        """Whether a read or the pages fit the message, although it was given an intent."""
        if await self._has_plain_intent():
            return False
        if any(not tool.writes for tool in await self._strong_matches()):
            return True
        search = await self._toolbox.peek(search_call(self._question.text), self._question)
        return search.found and search.sure

    async def _choices_despite_no(self) -> list[Choice]:
        """A request to keep, stop or drop something reads like a no, so its tool is offered."""
        if not self._just_showed_item and await self._has_plain_intent():
            return []
        return [tool_choice(tool, {}, self._question) for tool in await self._strong_matches()]

    async def _has_plain_intent(self) -> bool:
        intent = await asyncio.to_thread(self._intents.plain_intent, self._question.text)
        return intent is not Intent.OTHER

    async def _strong_matches(self) -> list[Tool]:
        question = self._question
        scores = await asyncio.to_thread(self._toolbox.scores, question.text, question.tool_access)
        return [self._tools[name] for name in scores if scores[name] >= routing.STRONG_SCORE]

    @property
    def _just_showed_item(self) -> bool:
        """Whether the last reply was a lookup of one item."""
        conversation = self._question.conversation
        tool = self._tools.get(conversation.last_call.tool) if conversation.last_call else None
        return bool(conversation.focus and tool and not tool.writes)

    async def _route(self) -> Decision:
        """Start the tool that fits the message best, or else search."""
        question = self._question
        ranking = await routing.rank(question, self._toolbox, self._paste_tools, self._picker)
        self._ranking = ranking
        self._task.alternatives = [
            choice for choice in ranking.choices(question) if self._tools[choice["tool"]].writes
        ]
        ranking.add_to_trace(question)
        tool = await self._choose_tool(ranking)
        if tool and (not self._personal or self._personal.may_start(tool, question)):
            return await self._start(tool, ranking)
        return await self._fall_back_to_search(ranking)

    async def _choose_tool(self, ranking: Ranking) -> Tool | None:
        """Reading is harmless, so a plain read may start without a clear lead over the others."""
        if not (leaders := ranking.leaders):
            return None
        if not leaders[0].is_plain_read:
            return self._choose_cautiously(leaders[0], ranking)
        reads = [tool for tool in leaders if tool.is_plain_read]
        if len(reads) > 1 and self._model.is_available:  # The small model breaks the tie.
            decision = await self._model.decide(reads)
            chosen = decision[0].tool if isinstance(decision, list) else ""
            reads.sort(key=lambda tool: tool.name != chosen)
        return reads[0]

    def _choose_cautiously(self, best: Tool, ranking: Ranking) -> Tool | None:
        """Start a tool that acts or takes a paste only if nothing else may have been meant."""
        question, lookups = self._question, self._toolbox.lookups(self._question)
        its_lookups = [lookup for name in best.properties if (lookup := lookups.find(best, name))]
        visitor_lists = [lookup for lookup in its_lookups if lookup.needs_visitor]
        names_a_value = best.name in ranking.value_matches
        if best.writes and visitor_lists and question.is_asking and not self._just_showed_item:
            # "Is it cancelled?" and "Could you cancel it?" score alike, so only show the list.
            is_about_own_item = names_a_value or question.conversation.cards
            return visitor_lists[0] if is_about_own_item or not ranking.search.sure else None

        has_rival = any(tool not in its_lookups for tool in ranking.leaders[1:])
        # "How does cancelling work?" names nothing to cancel, and the pages answer it.
        pages_rival_it = ranking.search.sure if best.pasted else ranking.is_rivalled_by_pages(best)
        is_for_pages = pages_rival_it and not names_a_value
        just_withdrawn = question.withdrew and question.withdrew.tool == best.name
        pasted = ranking.pasted.get(best.name)
        wants_other_work = pasted and arguments.asks_for_other_work(pasted.request, best)
        return None if has_rival or is_for_pages or just_withdrawn or wants_other_work else best

    async def _start(self, tool: Tool, ranking: Ranking) -> Decision:
        """Call the chosen tool, or ask for what its call still needs."""
        question = self._question
        if tool.pasted:
            args = ranking.pasted[tool.name].args
        else:
            args = arguments.guess(tool, question.text)
        question.pasted = bool(tool.pasted and args)
        self._args_are_guess = bool(args and not tool.pasted)
        self._task.alternatives = [
            choice for choice in self._task.alternatives if choice["tool"] != tool.name
        ]
        decision = await self._builder.complete(tool, args, question.text)
        if not isinstance(decision, Done):
            lookups = self._toolbox.lookups(question)
            takes_item = any(lookups.takes_item(tool, name) for name in decision[0].args)
            is_surely_meant = tool.pasted or tool.needs_visitor or tool.sensitive or takes_item
            self._tool_is_guess = not is_surely_meant
            return decision
        if decision.sign_in and ranking.search.found:  # The pages may answer a guest too.
            quote = endings.from_results(question, self._toolbox.show([ranking.search], question))
            return replace(quote, text=f"{quote.text}\n\n{decision.text}", sign_in=True)
        choices = [*(decision.choices or []), *ranking.alternatives_to(tool, question)]
        return ranking.with_best_page(replace(decision, choices=choices or None))

    async def _decide_second_round(self) -> Decision:
        """Resume the call that waited for a lookup, or recover from a guess that failed."""
        question, task, step = self._question, self._task, self._steps[-1]
        if (goal := task.goal) and goal.tool in self._tools:
            task.goal = None
            return await self._builder.complete(self._tools[goal.tool], goal.args, task.request)
        if step.tool == SEARCH or not self._ranking:
            return []
        tool = self._tools[step.tool]
        guess_failed = self._args_are_guess and not step.ok
        if guess_failed and arguments.has_only_example_words(question.text, tool):
            return [Call(tool.name, {})]  # The guessed words were only part of the request.
        pages_answer = self._ranking.search.found and self._ranking.search.sure
        if not step.ok and self._model.is_available and not pages_answer:
            decision = await self._model.decide([tool])
            retry = decision[0] if isinstance(decision, list) else step.call
            has_new_args = retry.tool == step.tool and retry != step.call
            if has_new_args and arguments.has_only_given_numbers(retry.args, question.text):
                return [retry]
        return await self._fall_back_to_search(self._ranking)

    async def _fall_back_to_search(self, ranking: Ranking) -> list[Call]:
        """Search the pages or, if they have nothing for the owner, the notes and the memory."""
        if self._personal and not ranking.search.found:
            return [await self._personal.fallback(self._question) or ranking.search.call]
        return [search_call(self._question.text)]

    def _answer_failure(self, tool: Tool, step: Step) -> Done:
        """A personal tool's refusal may be a question, such as when to remind. Await its reply."""
        asked = [name for name in step.args if arguments.kind_of(tool, name) == "message"]
        if tool.personal and asked and step.fault == "refused":
            self._task.unfinished, self._task.asked = ToolCall(tool.name, step.args), asked[0]
            return Done(step.text, "clarify")
        return endings.failed(self._question, step)

    async def _answer_from_tool(self, tool: Tool, steps: list[Step]) -> Done:
        """A tool's result, with buttons for other likely tools and those that take its items."""
        question = self._question
        consumers = self._toolbox.lookups(question).consumers_of(tool)
        must_quote = question.call or consumers or tool.needs_visitor
        done = endings.quoted(steps) if must_quote else await self._model.answer(steps)
        if any(arguments.is_site_query(tool, name) for name in steps[-1].args):
            done.form = forms.form_for(tool, steps[-1].args, question)  # To correct the query.
        is_strong = self._ranking and self._ranking.scores[tool.name] >= routing.STRONG_SCORE
        in_doubt = tool.is_site_tool and not tool.personal and not is_strong
        choices = self._tool_choices([tool.name], in_doubt)
        choices = [choice for choice in choices if self._tools[choice["tool"]].is_site_tool]
        choices += [tool_choice(consumer, {}, question) for consumer in consumers]
        one_per_tool = list({choice["tool"]: choice for choice in choices}.values())
        done.choices = one_per_tool[: forms.MAX_CHOICES] or None
        return self._with_best_page(done) if tool.is_site_tool else done

    def _tool_choices(self, exclude: Sequence[str], in_doubt: bool) -> list[Choice]:
        return self._ranking.choices(self._question, exclude, in_doubt) if self._ranking else []

    def _with_best_page(self, done: Done) -> Done:
        return self._ranking.with_best_page(done) if self._ranking else replace(done, related=[])
