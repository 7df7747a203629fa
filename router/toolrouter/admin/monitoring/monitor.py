"""The facts of each answer, for the log and the metrics."""

import logging
import time
from collections.abc import Container
from typing import TYPE_CHECKING

from toolrouter.admin.monitoring.logs import LogFields
from toolrouter.events import Done, Error, Json
from toolrouter.question import Question

if TYPE_CHECKING:
    from toolrouter.admin.monitoring.metrics import Metrics

# Silent until `serve`, or a site that mounts the application, sets its level to INFO.
answers = logging.getLogger("toolrouter.answers")
answers.setLevel(answers.level or logging.WARNING)


class Monitor:
    def __init__(
        self, tools: Container[str], metrics: "Metrics | None", log_questions: bool
    ) -> None:
        self._tools, self._metrics, self._log_questions = tools, metrics, log_questions

    def end(self, question: Question) -> None:
        facts = self._facts(question)
        answers.info("answer %s", LogFields(facts))
        if self._metrics:
            self._metrics.count(question, facts)

    def _facts(self, question: Question) -> Json:
        ending = next((e for e in reversed(question.events) if isinstance(e, Done | Error)), None)
        facts: Json = {
            "id": question.id,
            "kind": ending.kind if isinstance(ending, Done) else "error" if ending else "left",
            # A name that the model made up may repeat the visitor's words.
            "tools": [
                step.tool if step.tool in self._tools else "unknown" for step in question.steps
            ],
            "calls": sum(note["what"] == "model" for note in question.trace),
            "seconds": round(time.monotonic() - question.started, 3),
        }
        for note in question.trace:
            if note["what"] == "reuse":
                facts["reused"] = note["how"]
            elif note["what"] == "fallback" and note.get("model") != "none":
                failed = note.get("called") or note.get("model") != "ready"
                facts["fallback"] = "failed" if failed else "busy"
        if isinstance(ending, Done) and ending.incomplete:
            facts["incomplete"] = True
        if self._log_questions:
            facts["question"] = question.text
        return facts
