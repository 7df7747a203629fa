"""A suite's pages as an index, for the benchmarks of the search."""

import asyncio
import json
import re

from toolrouter.config import Settings
from toolrouter.ingest.manager import SourceManager
from toolrouter.models import Model
from toolrouter.search import Search
from toolrouter.search.writer import QuestionWriter
from toolrouter.storage.store import Store
from toolrouter_web import DEMO


class RecordedWriter(Model):
    """Stands in for a capable model, with the questions that one has written before.

    Each line of the file has a `passage` and its `questions`. A passage in the prompt gets those
    of the line with which it shares most words.
    """

    def __init__(self, file):
        super().__init__()
        self.name, self.state, self.capable = "recorded", "ready", True
        rows = [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]
        self._rows = [(_words(row["passage"]), row["questions"]) for row in rows]

    async def decide(self, prompt):
        pattern = r'(?s)<passage number="(\d+)">\n.*?\n(.*?)\n</passage>'
        passages = re.findall(pattern, prompt.messages[-1]["content"])
        return json.dumps({number: self._questions(_words(text)) for number, text in passages})

    def _questions(self, words):
        overlaps = [(len(words & own) / (len(words | own) or 1), qs) for own, qs in self._rows]
        overlap, questions = max(overlaps)
        return questions if overlap > 0.4 else []


def _words(text):
    return set(re.findall(r"\w+", text.casefold()))


def indexed(suite, data, questions=None, **settings):
    """The suite's pages, or else the demo site, with the questions in this file and all vectors."""
    settings = Settings(data=data, sources=[str(suite.pages or DEMO)], **settings)
    search = Search(Store(data), settings)
    SourceManager(settings, search.store, search).refresh()
    if questions:
        asyncio.run(QuestionWriter(search, RecordedWriter(questions), settings).write_all())
    search.load()
    search.embed_all()
    return search
