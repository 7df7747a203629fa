"""Sums up each answer for the log and the metrics."""

import logging
import time
from collections.abc import Container
from typing import TYPE_CHECKING

from toolrouter.admin.monitoring.logs import LogFields
from toolrouter.admin.records.details import ending_of, kind_of
from toolrouter.events import Done, Json
from toolrouter.question import Question

if TYPE_CHECKING:
    from toolrouter.admin.monitoring.metrics import Metrics

# Silent until `serve`, or a site that mounts the application, sets its level to INFO.
answer_log = logging.getLogger("toolrouter.answers")
answer_log.setLevel(answer_log.level or logging.WARNING)


class Monitor:
    def __init__(
        self, tools: Container[str], metrics: "Metrics | None", log_questions: bool
    ) -> None:
        self._tools, self._metrics, self._log_questions = tools, metrics, log_questions

    def end(self, question: Question) -> None:
        summary = self._summarise(question)
        answer_log.info("answer %s", LogFields(summary))
        if self._metrics:
            self._metrics.observe(question, summary)

    def _summarise(self, question: Question) -> Json:
        ending = ending_of(question)
        summary: Json = {
            "id": question.id,
            "kind": kind_of(question),
            # A name that the model made up may repeat the visitor's words.
            "tools": [
                step.tool if step.tool in self._tools else "unknown" for step in question.steps
            ],
            "calls": sum(note["what"] == "model" for note in question.trace),
            "seconds": round(time.monotonic() - question.started, 3),
        }
        for note in question.trace:
            if note["what"] == "reuse":
                summary["reused"] = note["how"]
            elif note["what"] == "fallback" and note.get("model") != "none":
                failed = note.get("called") or note.get("model") != "ready"
                summary["fallback"] = "failed" if failed else "busy"
        if isinstance(ending, Done) and ending.incomplete:
            summary["incomplete"] = True
        if self._log_questions:
            summary["question"] = question.text
        return summary
