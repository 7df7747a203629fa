"""Recall among many remembered facts: python -m tests.bench.memory [FACTS] [EMBEDDER]"""

import asyncio
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.personal.helpers import Talk, personal

KINDS = [
    "I like {a} {b}",
    "My friend {A} lives in {B}",
    "I visited {A} with {B}",
    "the code of the {a} {b} is 1234",
    "I have a {a} from {B}",
]
CHINESE = ["我喜欢{}", "我的朋友住在{}", "我去过{}"]
WANTED = {
    "I live in Hangzhou": ["Where do I live?", "我住在哪里？"],
    "I am allergic to peanuts": ["Do I have any allergies?", "What am I allergic to?"],
    "My dog is called Rex": ["What is my dog's name?", "我的狗叫什么？"],
    "我的生日是三月五日": ["我的生日是哪天？", "When is my birthday?"],
    "I play the cello": ["Which instrument do I play?"],
}
ROUNDS = 20


def fillers(count):
    chance = random.Random(0)
    for n in range(count):
        a, b = (
            "".join(chance.choice("bdfgklmnprstv") + chance.choice("aeiou") for _ in range(3))
            for _ in range(2)
        )
        if n % 4:
            yield chance.choice(KINDS).format(a=a, b=b, A=a.title(), B=b.title())
        else:
            yield chance.choice(CHINESE).format(
                "".join(chance.sample("山水云林河湖田石花竹松梅", 4))
            )


def report(what, seconds):
    high = statistics.quantiles(seconds, n=20)[-1]
    print(f"{what}: median {statistics.median(seconds) * 1000:.1f} ms, p95 {high * 1000:.1f} ms")


async def main(count=10_000, embedder="auto"):
    with tempfile.TemporaryDirectory() as folder:
        service = personal(Path(folder), embedder=embedder, reranker="none")
        service.search.load()
        memory, encoder = service.personal.memory, service.search.embedder
        # The wanted facts are the oldest, so that no tie falls their way.
        texts = [*WANTED, *fillers(int(count) - len(WANTED))]
        with service.store.db.conn as connection:
            sql = "INSERT INTO facts (text, told, earlier) VALUES (?, 0, '[]')"
            connection.executemany(sql, [[text] for text in texts])
        began = time.perf_counter()
        memory.facts.every()
        print(f"{len(texts)} facts loaded in {time.perf_counter() - began:.2f} s")
        print(f"vectors: {encoder.name if encoder else 'none'}")

        cases = [(question, fact) for fact, asked in WANTED.items() for question in asked]
        recalls, answers, right = [], [], 0
        for question, _ in cases * 40:  # Each embeds a few of the facts that it is compared with.
            memory.recall(question)
        async with service:
            for question, fact in cases * ROUNDS:
                began = time.perf_counter()
                memory.recall(question)
                recalls.append(time.perf_counter() - began)
                began = time.perf_counter()
                right += fact in await Talk(service)(question)
                answers.append(time.perf_counter() - began)
        report("recall, embedding the question included (target 20 ms)", recalls)
        report("whole answer", answers)
        print(f"right: {right // ROUNDS} of {len(cases)}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
