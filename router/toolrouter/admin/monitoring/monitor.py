"""The facts of each answer, for the log and the metrics."""

import logging
import time
from typing import TYPE_CHECKING

from toolrouter.admin.monitoring.database import DatabaseWatch
from toolrouter.admin.monitoring.logs import LogFields
from toolrouter.events import Done, Error, Json
from toolrouter.question import Question
from toolrouter.service import Service

if TYPE_CHECKING:
    from toolrouter.admin.monitoring.metrics import Metrics

# Silent until `serve`, or a site that mounts the application, sets its level to INFO.
answers = logging.getLogger("toolrouter.answers")
answers.setLevel(answers.level or logging.WARNING)


def install(service: Service) -> "Monitor":
    monitor = Monitor(service)
    service.observers.append(monitor.end)
    database = DatabaseWatch(service.store, service.troubles)
    service.jobs += [database.watch_writes, database.watch_soundness]
    return monitor


class Monitor:
    def __init__(self, service: Service) -> None:
        self._service = service
        self.metrics: Metrics | None = None
        if service.settings.admin_token:
            from toolrouter.admin.monitoring import metrics

            self.metrics = metrics.Metrics(service, service.under_way)

    def end(self, question: Question) -> None:
        facts = self._facts(question)
        answers.info("answer %s", LogFields(facts))
        if self.metrics:
            self.metrics.count(question, facts)

    def _facts(self, question: Question) -> Json:
        ending = next((e for e in reversed(question.events) if isinstance(e, Done | Error)), None)
        known = self._service.registry.tools
        facts: Json = {
            "id": question.id,
            "kind": ending.kind if isinstance(ending, Done) else "error" if ending else "left",
            # A name that the model made up may repeat the visitor's words.
            "tools": [step.tool if step.tool in known else "unknown" for step in question.steps],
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
        if self._service.settings.log_questions:
            facts["question"] = question.text
        return facts
