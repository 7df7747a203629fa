"""How long each console page takes with many records, and what recording adds to an answer."""

import argparse
import asyncio
import random
import statistics
import tempfile
import time
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

import httpx

from tests.support import ScriptedModel, call, make_service, serving
from toolrouter.admin.records import gaps
from toolrouter.events import Done
from toolrouter.question import Question, new_id

TOKEN = "the-benchmarks-token"
ASKED = "How long do refunds to a card take?"


def scripted(folder, calls=1, **settings):
    """Shortcuts are off, so that each trace holds three prompts."""
    model = ScriptedModel([call("kb_search", q=ASKED), '{"final": "Done."}'] * calls)
    return make_service(folder, model, shortcuts=False, admin_token=TOKEN, **settings)


async def answered(service):
    question = Question(ASKED, client="192.0.2.1")
    async with aclosing(service.answers.ask(question)) as events:
        async for _ in events:
            pass
    return question


async def recording_cost(folder, answers):
    """Seconds an answer, with its write awaited, in alternating turns with records on and off."""
    on, off = (scripted(folder / str(r), answers, records=r) for r in (True, False))
    times = {on: [], off: []}
    async with on, off:
        await asyncio.gather(on.status.ready(), off.status.ready())
        for _ in range(answers):
            for service, taken in times.items():
                began = time.perf_counter()
                question = await answered(service)
                done = time.perf_counter()
                await service.store.flush()
                taken.append((done - began, time.perf_counter() - began))
    for index, label in enumerate(("until the answer ends", "until its record is written")):
        kept, bare = (statistics.median(row[index] for row in times[s]) * 1000 for s in (on, off))
        print(f"recording adds {kept - bare:.2f} ms {label} (target 2; {kept:.2f} in all)")
    return question


def fill(db, records, sample, count):
    """A month of traffic in which a fifth is declined, on thousands of subjects."""
    chance, now = random.Random(1), time.time()
    words = ["".join(chance.choices("bcdfgklmnprtaeiou", k=7)) for _ in range(3000)]
    session = new_id()
    for n in range(count):
        kind = chance.choices(["written", "quoted", "declined", "direct"], [55, 20, 20, 5])[0]
        subject = random.Random(int(chance.paretovariate(0.25))).sample(words, 3)
        session = session if chance.random() < 0.5 else new_id()
        question = replace(sample, id=new_id(), session=session, client=f"visitor:{session}")
        question.text = f"What about {' '.join(subject)}?"
        question.events = [*sample.events[:-1], Done(sample.events[-1].text, kind)]
        at = now - (count - n) / count * 29 * 86_400
        records.write(db, question, at, chance.lognormvariate(1, 0.8), degraded=n % 10 == 0)
    db.execute("UPDATE records SET helpful = number % 3 > 0 WHERE number % 7 = 0")
    for day in range(1, 29):
        began = now - day * 86_400
        row = [began, began + 9000, began + 9000, "No connection."]
        db.execute("INSERT INTO outages VALUES (NULL, ?, ?, ?, ?)", row)
    db.conn.commit()
    return question


async def group(records):
    while await records.group(1):
        pass


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    count = parser.parse_args().records
    with tempfile.TemporaryDirectory() as scratch:
        sample = asyncio.run(recording_cost(Path(scratch), 300))
        service = scripted(Path(scratch, "full"))
        db, records = service.store.db, service.records
        last = fill(db, records, sample, count)
        began = time.perf_counter()
        asyncio.run(group(records))
        seconds = time.perf_counter() - began
        (gap,), (gap_count, _) = gaps.most_frequent(db, 1), gaps.count(db)
        print(f"{count:,} records, {gap_count:,} gaps grouped in {seconds:.1f} s")
        (size,) = db.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        )
        print(f"{size[0] / count:,.0f} bytes a record")
        pages = [
            *("", "?days=90", "gaps", "questions", "questions?text=absent", "questions?kind=error"),
            *("questions?helpful=0", f"questions?gap={gap.number}", "questions?outage=3"),
            *(f"questions?session={last.session}", f"trace?id={last.id}", "conversations"),
            *(
                "conversations?before=100",
                "corrections",
                "pins",
                "pin",
                "cases",
                "sources",
                "tools",
            ),
        ]
        owner = {"Authorization": f"Bearer {TOKEN}"}
        with serving(service) as url, httpx.Client(headers=owner, timeout=60) as client:
            time.sleep(5)  # The templates are compiled a few seconds after start-up.
            worst = 0
            for page in pages:
                began = time.process_time()
                loads = [client.get(f"{url}/admin/{page}").raise_for_status() for _ in range(7)]
                work = (time.process_time() - began) / len(loads) * 1000
                taken = [load.elapsed.total_seconds() * 1000 for load in loads]
                worst = max(worst, *taken)
                middle = statistics.median(taken)
                print(
                    f"/admin/{page[:26]:26} median {middle:4.0f} ms, slowest {max(taken):4.0f} ms, "
                    f"processor {work:4.0f} ms"
                )
        print(f"slowest load of any page: {worst:.0f} ms (target 300)")


if __name__ == "__main__":
    main()
