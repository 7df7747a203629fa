"""The demo site's pages come with model-written questions, so it needs no model to write them."""

import tomllib

from toolrouter.ingest.manager import SourceManager
from toolrouter.ingest.reports import Report
from toolrouter.search import passages
from toolrouter.search.visibility import DEMO
from toolrouter.search.writer import store_questions
from toolrouter_web import DEMO as DEMO_FOLDER


def shipped_questions() -> dict[str, list[str]]:
    """The questions, by the URL of their section."""
    questions: dict[str, list[str]] = {}
    for file in DEMO_FOLDER.rglob("questions.toml"):
        questions |= tomllib.loads(file.read_text(encoding="utf-8"))
    return questions


class DemoSourceManager(SourceManager):
    """Stores the shipped questions after each refresh, as if a model had just written them."""

    def refresh(self, recent: float = 0) -> list[Report]:
        reports = super().refresh(recent)
        for report in reports:
            if report.source == DEMO:
                # The demo leaves a page out on purpose, which needs no log line.
                report.left_out = []
        self._store_questions()
        return reports

    def _store_questions(self) -> None:
        db, shipped = self.store.db.conn, shipped_questions()
        stored = {digest for (digest,) in db.execute("SELECT hash FROM written_questions")}
        rows = db.execute(
            "SELECT passages.id FROM passages JOIN pages ON pages.id = passages.page "
            "WHERE source = ?",
            [DEMO],
        )
        missing = {}
        for passage in passages.read(db, [key for (key,) in rows]):
            # Only a URL's first passage gets them: the site's description shares the front page's.
            questions = shipped.pop(passage.ref.url, [])
            if passage.hash not in stored:
                missing[passage.hash] = questions
        if missing:
            store_questions(self.search, missing)
