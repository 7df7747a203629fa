"""The memory's two similarity thresholds, and recall among many facts. The cases are model-written.

python -m tests.bench.memory [FACTS] [EMBEDDER]
"""

import asyncio
import random
import statistics
import sys
import tempfile
import time
from itertools import combinations
from pathlib import Path

from tests.personal.helpers import Talk, laptop

# A fact, a later one that replaces it, and a question that either answers.
TOPICS = [
    ("I live in Lisbon", "I moved to Osaka", "Where do I live?"),
    ("I work at a bakery", "I got a new job at the post office", "Where do I work?"),
    ("My name is Noor", "Call me Nuri", "What am I called?"),
    ("My dog is called Pip", "We renamed the dog Otto", "What is my dog's name?"),
    ("I drive a Fiat", "I sold my car and bought a Kia", "Which car do I have?"),
    ("I am vegetarian", "I eat meat again", "Do I eat meat?"),
    ("the shed code is 2580", "the shed code is 9137", "What is the code of the shed?"),
    ("I am 34", "I turned 35", "How old am I?"),
    ("I play the oboe", "I gave up the oboe for the flute", "Which instrument do I play?"),
    ("我对芒果过敏", "我现在可以吃芒果了", "我对什么过敏？"),
    ("我最喜欢的颜色是蓝色", "我现在更喜欢绿色", "What is my favourite colour?"),
    ("我的牙医是陈医生", "牙医换了，现在是林医生", "我的牙医是谁？"),
    ("我女儿在读小学", "我女儿上初中了", "我女儿上几年级？"),
    ("我每周二游泳", "游泳改到周五了", "我哪天游泳？"),
]
UNANSWERED = [
    "What is my passport number?",
    "Who is my landlord?",
    "How do I boil an egg?",
    "When is my birthday?",
    "What is the capital of Peru?",
    "我的血型是什么？",
    "明天会下雨吗？",
    "我穿多大的鞋？",
]
KINDS = ["I like {a} {b}", "My friend {a} lives in {b}", "I visited {a} with {b}", "我去过{a}"]


def share(label, verdicts):
    print(f"{label}: {sum(verdicts)} of {len(verdicts)}")


def measure_thresholds(memory):
    facts = [fact for fact, _, _ in TOPICS]
    for fact in facts:
        memory.facts.add(fact)

    def related(text):
        return [match.fact.text for match in memory.related(text)]

    def is_sure(question):
        return any(match.is_answer for match in memory.recall(question))

    share("older fact offered", [old in related(new)[:3] for old, new, _ in TOPICS])
    share("unrelated pair offered", [one in related(two) for one, two in combinations(facts, 2)])
    recalled = {q: [match.fact.text for match in memory.recall(q)] for _, _, q in TOPICS}
    share("recalled", [fact in recalled[question] for fact, _, question in TOPICS])
    share("recalled as sure", [is_sure(question) for question in recalled])
    share("unanswerable, and sure", [is_sure(question) for question in UNANSWERED])


def fillers(count):
    chance = random.Random(0)
    for _ in range(count):
        a, b = ("".join(chance.choices(["ba", "ke", "mo", "ri", "tu", "sa"], k=5)) for _ in "ab")
        yield chance.choice(KINDS).format(a=a, b=b)


async def main(count=1000, embedder="auto"):
    with tempfile.TemporaryDirectory() as folder:
        async with laptop(Path(folder), embedder=embedder) as service:
            measure_thresholds(service.memory)
            with service.store.db.conn as connection:  # The wanted facts stay the oldest.
                sql = "INSERT INTO facts (text, told, earlier) VALUES (?, 0, '[]')"
                connection.executemany(sql, [[text] for text in fillers(int(count))])
            seconds, verdicts = [], []
            for fact, _, question in TOPICS * 3:
                began = time.process_time()
                verdicts.append(fact in await Talk(service)(question))
                seconds.append(time.process_time() - began)
            share(f"recalled among {count} more", verdicts[-len(TOPICS) :])
            print(f"CPU time of an answer: median {statistics.median(seconds) * 1000:.0f} ms")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
