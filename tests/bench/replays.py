"""Whether a capable model's recorded decisions get through the router.

The suite has `tools.json`, in which `writes` marks the tools that change something, and cases of
`turns`: the user's `q`, the model's `calls` with their results, and what it then `says`.
"""

import argparse
import asyncio
import json
import tempfile
from collections import Counter
from pathlib import Path

from tests.support import model_server, running
from toolrouter import Tool
from toolrouter.assembly import assemble
from toolrouter.config import load
from toolrouter.question import Question


class Recording:
    """The turn that is being replayed: the model's next reply, and each tool's result."""

    def __init__(self):
        self.turn, self.unmade = {}, []

    def start(self, turn):
        self.turn, self.unmade = turn, list(turn.get("calls", []))

    def reply(self, body):
        if self.unmade and self.unmade[0]["tool"] in json.dumps(body):
            call = self.unmade.pop(0)
            return json.dumps({"tool": call["tool"], "args": call["args"]})
        return json.dumps({"final": self.turn.get("says") or "Done."})

    def tool(self, declared):
        def run(**args):
            calls = [call for call in self.turn["calls"] if call["tool"] == declared["name"]]
            return next(call["result"] for call in calls if call["args"] == args)

        about = declared["name"], declared["description"], declared["parameters"]
        return Tool(*about, run, writes=declared["writes"])


async def replay(service, turn, session):
    """The kind of turn, whether it went through, and the question that it became."""
    question = Question(turn["q"], session=session)
    *_, done = [event async for event in service.answers.ask(question)]
    calls = turn.get("calls", [])
    if writes := [call for call in calls if service.registry.tools[call["tool"]].writes]:
        card = done.confirm or {}
        if card:
            verdict = Question("", session=question.session)
            report = await service.answers.agent.confirmations.decide(verdict, card["id"], True)
            [event async for event in service.answers.ask(verdict, report)]
        wanted = writes[0]["tool"], writes[0]["args"]
        return "a write", (card.get("tool"), card.get("args")) == wanted, question
    if calls:
        ran = [(step.tool, step.args) for step in question.steps if step.ok]
        return "reads", all((call["tool"], call["args"]) in ran for call in calls[:9]), question
    kind = "a question" if "?" in turn["says"] else "a statement"
    return kind, " ".join(turn["says"].split()) in " ".join(done.text.split()), question


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--show", action="store_true", help="Print each turn that was stopped.")
    options, recording = parser.parse_args(), Recording()
    tools = [
        recording.tool(tool) for tool in json.loads((options.suite / "tools.json").read_text())
    ]
    totals, through = Counter(), Counter()
    with tempfile.TemporaryDirectory() as data, running(model_server(recording.reply)) as url:
        pages = [str(options.suite / "pages")]
        settings = load(sources=pages, data=data, model_url=f"{url}/v1", model="gpt-4o", rounds=10)
        async with assemble(settings, tools=tools) as service:
            await service.status.ready(timeout=600)
            for case in map(json.loads, (options.suite / "cases.jsonl").read_text().splitlines()):
                session = ""
                for turn in case["turns"]:
                    recording.start(turn)
                    kind, passed, question = await replay(service, turn, session)
                    session = question.session
                    totals[kind] += 1
                    through[kind] += passed
                    if kind == "reads":
                        checks = [
                            note["fault"] for note in question.trace if note["what"] == "check"
                        ]
                        totals["reads, and then its whole answer"] += 1
                        through["reads, and then its whole answer"] += passed and not any(checks)
                    faults = [n.get("fault") or n.get("why") for n in question.trace]
                    if options.show and (not passed or any(faults)):
                        print(
                            kind,
                            passed,
                            [*filter(None, faults)],
                            repr(turn.get("says"))[:900],
                            "\n",
                        )
    for kind, total in totals.items():
        print(f"Turns with {kind}: {through[kind]} of {total}")


if __name__ == "__main__":
    asyncio.run(main())
