"""Whether visitors get what they came for, and with how many buttons.

A business is a folder with `tools.py`, `pages/`, `cases.jsonl` and perhaps `gaps.jsonl`. A case
has the visitor's `messages`, the `writes` that they want in the end, the `reads` and the `holds`
of a question, the calls that they took back (`never`), and what they say `if_asked`. Each argument
lists its accepted values: "" lets it be left out, and "*" is any text. `before` sets the scene,
with messages and with true or false for the buttons of a card.

With `--replies FOLDER` a capable model decides. Its replies are read from that folder, and the
prompts that have none yet are written there, for a model to answer before the next run.
"""

import argparse
import asyncio
import hashlib
import json
import re
import tempfile
from collections import Counter
from pathlib import Path

from toolrouter import Visitor
from toolrouter.agent.lookups import is_identifier
from toolrouter.assembly import assemble
from toolrouter.config import load
from toolrouter.events import Call
from toolrouter.question import Question
from toolrouter.testing import ScriptedModel
from toolrouter.tools.loading import load_tools

MAX_PRESSES = 6


class RecordedModel(ScriptedModel):
    """Replies from files that are named by the hash of their prompt."""

    def __init__(self, folder):
        super().__init__(capable=True)
        self.folder, self.waiting = folder, False
        folder.mkdir(parents=True, exist_ok=True)

    async def decide(self, prompt):
        self.prompts.append(prompt)
        system, *turns = prompt.messages
        text = "\n\n".join(f"=== {turn['role']} ===\n{turn['content']}" for turn in turns)
        system_file = self.folder / f"system-{digest(system['content'])}.txt"
        text = f"=== system: {system_file.name} ===\n\n{text}\n"
        name = digest(re.sub(r"\d\d:\d\d, time zone", "", text))
        if (reply := self.folder / f"{name}.reply").exists():
            return reply.read_text().strip()
        if not self.waiting:
            system_file.write_text(system["content"])
            (self.folder / f"{name}.prompt").write_text(text)
        self.waiting = True
        return ""

    async def write(self, prompt):
        yield await self.decide(prompt)

    stream_decision = write


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def fits(wanted, tool, args, whole=True):
    """Whether a call is the wanted one or, unless `whole`, on the way to it."""
    if tool != wanted["tool"]:
        return False
    for name, accepted in wanted["args"].items():
        if name not in args:
            if whole and "" not in accepted:
                return False
        elif "*" not in accepted and str(args[name]).lower() not in [
            str(v).lower() for v in accepted
        ]:
            return False
    return True


class SimulatedVisitor:
    """Presses the buttons and fills in the forms that lead to what the case wants."""

    def __init__(self, service, case):
        self.service, self.case = service, case
        self.visitor, self.session = Visitor(case["id"]), ""
        self.counts, self.log, self.written = Counter(), [], []
        self.done, self.steps, self.buttons = None, [], []

    async def send(self, text="", call=None, approve=None):
        question = Question(text, session=self.session, visitor=self.visitor, call=call)
        report = None
        if approve is not None:
            card = self.done.confirm
            report = await self.service.answers.agent.confirmations.decide(
                question, card["id"], approve
            )
            self.written.append(card)
        *_, self.done = [event async for event in self.service.answers.ask(question, report)]
        self.session, self.steps = question.session, question.steps
        # The widget keeps earlier buttons usable.
        self.buttons[:0] = [choice for choice in self.done.choices or () if "tool" in choice]
        route = [note["scores"] for note in question.trace if note["what"] == "route"]
        self.log += [
            f"> {text or question.text} {'[pressed]' if call else ''} {route or ''}",
            self.done.text,
        ]
        known = [*self.case["writes"], *self.case["never"]]
        if (card := self.done.confirm) and not any(
            fits(wanted, card["tool"], card["args"], whole=False) for wanted in known
        ):
            self.counts["wrong card"] += 1

    def has_reached(self, wanted):
        if card := self.done.confirm:
            return fits(wanted, card["tool"], card["args"])
        return wanted in self.case["reads"] and self.is_answered()

    def is_item(self, field):
        """A visitor does not know identifiers, so a form that asks for one is a dead end."""
        tool = self.service.registry.tools[self.done.form["tool"]]
        return "value" not in field and is_identifier(tool, field["name"])

    def is_answered(self):
        text = " ".join([self.done.text]).lower()
        return all(any(word.lower() in text for word in words) for words in self.case["holds"])

    async def pursue(self, wanted, may_type=True):
        pressed_tool, pressed = False, []
        for _ in range(MAX_PRESSES):
            if self.has_reached(wanted):
                return True
            useful = [c for c in self.buttons if fits(wanted, c["tool"], c["args"], whole=False)]
            useful = [choice for choice in useful if choice not in pressed]
            form = self.done.form
            if (
                form
                and form["tool"] == wanted["tool"]
                and not any(map(self.is_item, form["fields"]))
            ):
                args = {f["name"]: f["value"] for f in form["fields"] if "value" in f}
                for name, accepted in wanted["args"].items():  # They correct what is wrong.
                    if (
                        not fits({"tool": "", "args": {name: accepted}}, "", args)
                        or "*" in accepted
                    ):
                        args[name] = accepted[0]
                self.counts["forms"] += 1
                await self.send(
                    " ".join(map(str, args.values())), Call(form["tool"], args, "visitor")
                )
            elif useful and (useful[0]["args"] or not pressed_tool):
                choice = max(useful, key=lambda choice: len(choice["args"]))
                pressed.append(choice)
                pressed_tool |= not choice["args"]
                self.counts["buttons"] += 1
                await self.send(choice["label"], Call(choice["tool"], choice["args"], "visitor"))
            elif may_type and self.service.model.capable and not self.counts["replies"]:
                if self.done.confirm or not re.search("[?？]", self.done.text):
                    break
                self.counts["replies"] += 1
                await self.send(self.case["if_asked"])
            else:
                break
        return self.has_reached(wanted)

    async def succeeds(self):
        case = self.case
        for turn in case.get("before", ()):
            await (self.send(approve=turn) if isinstance(turn, bool) else self.send(turn))
        *earlier, last = case["messages"]
        for message in earlier:
            await self.send(message)
            for wanted in (case["never"] or case["writes"])[:1]:
                if not self.service.model.capable:
                    await self.pursue(wanted, may_type=False)
        await self.send(last)
        pending = list(case["writes"])
        while pending:
            reached = [wanted for wanted in pending if self.has_reached(wanted)]
            if not reached and not await self.pursue(pending[0]):
                return False
            pending.remove((reached or pending)[0])
            await self.send(approve=True)
        if case["writes"] or not case["holds"]:
            return not self.done.confirm
        if case["reads"]:
            return await self.pursue(case["reads"][0])
        if not self.is_answered() and self.done.related:
            self.counts["buttons"] += 1
            self.done.text += " ".join(getattr(ref, "quote", "") for ref in self.done.related)
        return self.is_answered()


def lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


async def measure(folder, options, totals):
    model = RecordedModel(options.replies) if options.replies else None
    tools_file = str(folder / "tools.py")
    with tempfile.TemporaryDirectory() as data:
        settings = load(
            sources=[str(folder / "pages")],
            tools=[tools_file],
            data=data,
            model=options.model,
            embedder=options.embedder,
        )
        async with assemble(settings, model) as service:
            await service.status.ready(timeout=600)
            await asyncio.to_thread(service.answers.agent.intents.prepare)
            for case in lines(folder / "cases.jsonl"):
                service.registry.tools |= {tool.name: tool for tool in load_tools([tools_file])}
                visitor = SimulatedVisitor(service, case)
                succeeded = await visitor.succeeds()
                if model and model.waiting:
                    totals["waiting for a reply"] += 1
                    model.waiting = False
                    continue
                helped = visitor.counts["buttons"] + visitor.counts["forms"]
                totals["conversations"] += 1
                totals["got there"] += succeeded
                totals["with no button or form"] += succeeded and not helped
                totals["saw a wrong card"] += bool(visitor.counts["wrong card"])
                totals[f"conversations in {case['language']}"] += 1
                totals[f"got there in {case['language']}"] += succeeded
                if options.show and (not succeeded or visitor.counts["wrong card"]):
                    print(f"\n--- {case['id']} wanted {case['writes'] or case['reads']}")
                    print("\n".join(visitor.log))
            for gap in lines(folder / "gaps.jsonl"):
                question = Question(gap["q"], visitor=Visitor("gap"))
                *_, done = [event async for event in service.answers.ask(question)]
                if model and model.waiting:
                    totals["waiting for a reply"] += 1
                    model.waiting = False
                    continue
                totals["gaps"] += 1
                totals["gaps not answered as sure"] += not done.sure


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("businesses", type=Path, nargs="+")
    parser.add_argument("--model", default="none")
    parser.add_argument("--embedder", default="auto")
    parser.add_argument("--replies", type=Path)
    parser.add_argument("--show", action="store_true", help="Print the conversations that failed.")
    options, totals = parser.parse_args(), Counter()
    for folder in options.businesses:
        await measure(folder, options, totals)
    for name, count in totals.items():
        print(f"{name}: {count}")


if __name__ == "__main__":
    asyncio.run(main())
