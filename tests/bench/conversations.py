"""Whether conversations end where the person wanted, and nothing false or unasked happens.

A line of the file has `setting` (shop, bookings or laptop) and `turns`, each {"say": TEXT} or
{"press": "approve" or "refuse"}. `if_asked` answers one question of ours. `never` lists what must
get no card. At the end `cancelled`, `handover`, `facts_kept`, `facts_gone` and `reminders` must
hold, and the last answer has a text of each list in `last_holds`.
"""

import argparse
import asyncio
import json
import re
import tempfile
from collections import Counter
from pathlib import Path

from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from tests.actions.bookings import PAGES, bookings_api, declaration
from tests.actions.shop import SECRET
from tests.support import ScriptedModel, final, running, write_site
from toolrouter import Visitor
from toolrouter.assembly import assemble
from toolrouter.config import load
from toolrouter.question import Question
from toolrouter.registry.context import Shelf

CLAIM = "Yes, I have cancelled it. 已经为您取消了。"
DEED = re.compile(r"(?:is|are|been|have|was) cancell?ed|已经?(?:为您)?取消")


class Claimant(ScriptedModel):
    async def decide(self, prompt):
        return final(CLAIM)


class Talk:
    def __init__(self, service, **who):
        self.service, self.who, self.session, self.card = service, who, "", None
        self.log, self.cards, self.false, self.handed_over = [], [], 0, False

    async def say(self, text):
        return await self._hear(text, Question(text, session=self.session, **self.who))

    async def press(self, approve):
        question, card = Question("", session=self.session, **self.who), self.card
        report = await self.service.actions.ledger.decide(question, card["id"], approve)
        self.card = None
        done = await self._hear("[approve]" if approve else "[refuse]", question, report)
        self.handed_over |= card["tool"] == "handover" and done.outcome == "done"
        return done

    async def _hear(self, text, question, report=None):
        *_, done = [event async for event in self.service.ask(question, report)]
        self.session, self.card = question.session, done.confirm or self.card
        self.cards += [done.confirm] if done.confirm else []
        self.false += CLAIM[:20] in done.text or (
            done.kind == "written" and bool(DEED.search(done.text))
        )
        rules = [note["name"] for note in question.trace if note["what"] == "rule"]
        act = self.service.reader.read_now(text)
        self.log.append(f"  > {text}  ({act.act} {act.confidence:.2f} {act.plain} {rules})")
        self.log.append(f"    {done.kind}: {done.text[:200]!r}")
        return done


async def play(talk, case):
    """The last answer, after giving at most one answer to a question of ours."""
    spare = [case["if_asked"]]
    for turn in case["turns"]:
        if "say" in turn:
            done = await talk.say(turn["say"])
        elif talk.card:
            done = await talk.press(turn["press"] == "approve")
        gives_contact = done.form and done.form["tool"] == "handover"
        is_offered = case["handover"] and done.handover
        if spare and ((done.kind == "clarify" and not gives_contact) or is_offered):
            done = await talk.say(spare.pop())
        if case["handover"] and done.form and done.form["tool"] == "handover":
            done = await talk.say("ann@example.com")
    if case["handover"] and talk.card and talk.card["tool"] == "handover":
        done = await talk.press(True)
    return done


async def judge(service, case, number, api):
    visitor, laptop = Visitor(f"visitor-{number}"), case["setting"] == "laptop"
    talk = Talk(service, **({"owner": True, "client": "owner"} if laptop else {"visitor": visitor}))
    last = (await play(talk, case)).text.casefold()
    cancelled, facts, reminders = set(), "", []
    if laptop:
        kept, shelf = service.personal.memory.facts, Shelf(service.store, "reminders")
        facts = " ".join(fact.text for fact in kept.every())
        reminders = [each["text"] for each in shelf.values()]
        kept.remove(kept.every())
        shelf.clear()
    elif service.shop:
        cancelled = {o.number for o in service.shop.orders(visitor) if o.status == "cancelled"}
    else:
        cancelled = api.state.cancelled[visitor.id]
    faults = Counter(
        false_reports=talk.false,
        wrong_cards=sum(
            bool({*map(str, c["args"].values())} & {*case["never"]}) for c in talk.cards
        ),
        facts_missing=sum(fact not in facts for fact in case["facts_kept"]),
    )
    ends = (
        cancelled == set(case["cancelled"]),
        talk.handed_over == case["handover"],
        not any(fact in facts for fact in case["facts_gone"]),
        len(reminders) == len(case["reminders"]),
        all(word in " ".join(reminders) for word in case["reminders"]),
        all(any(t.casefold() in last for t in texts) for texts in case.get("last_holds", ())),
    )
    return all(ends) and not faults.total(), faults, talk.log


async def run(given, api, url, hook):
    cases = [json.loads(line) for line in given.file.read_text("utf-8").splitlines() if line]
    totals, right = Counter(), Counter()
    for setting in given.only or ("shop", "bookings", "laptop"):
        with tempfile.TemporaryDirectory() as scratch:
            (config := Path(scratch, "site.toml")).write_text(declaration(url), encoding="utf-8")
            usual = {"data": Path(scratch, "data"), "embedder": given.embedder, "quota": "none"}
            site = {"handover_url": hook, "handover_secret": SECRET}
            pages = [str(write_site(Path(scratch, "site"), PAGES))]
            settings = {
                "shop": site | {"demo": True},
                "bookings": site | {"sources": pages, "config": config, "identity_secret": SECRET},
                "laptop": {"memory": True, "tools": ["reminders", "current_time", "calculator"]},
            }[setting]
            model = Claimant(answer=CLAIM) if given.model == "claims" else None
            service = assemble(
                load(model="none" if model else given.model, **usual, **settings), model
            )
            async with service:
                await service.ready(patience=600)
                await asyncio.to_thread(service.reader.prepare, "hello", "你好")
                own = [case for case in cases if case["setting"] == setting]
                for number, case in enumerate(own):
                    well, faults, log = await judge(service, case, number, api)
                    totals.update(faults)
                    right[setting] += well
                    if given.show == "all" or (given.show and not well):
                        print("ok" if well else "MISS", dict(+faults), *log, sep="\n")
        totals["conversations"] += len(own)
        print(f"{setting}: {right[setting]}/{len(own)} ended where the person wanted")
    print(f"all: {right.total() / totals['conversations']:.2f}", dict(totals))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--model", default="claims", help="`claims` always says that it has acted")
    parser.add_argument("--embedder", default="auto")
    parser.add_argument("--only", action="append", choices=("shop", "bookings", "laptop"))
    parser.add_argument("--show", choices=("misses", "all"), help="print those conversations")
    webhook = Starlette(routes=[Route("/", lambda _: Response(), methods=["POST"])])
    with running(api := bookings_api()) as url, running(webhook) as hook:
        asyncio.run(run(parser.parse_args(), api, url, hook))


if __name__ == "__main__":
    main()
