"""Prometheus metrics. Every label has few values, and none comes from a visitor or the model."""

from collections.abc import Callable, Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from toolrouter.agent.queue import Gate
from toolrouter.events import Json, Kind
from toolrouter.models import Model, State
from toolrouter.question import Question
from toolrouter.quota import Quota
from toolrouter.status import Status

_LATENCY_BUCKETS = (0.05, 0.25, 1, 2, 4, 8, 15, 30, 60, 120)


class Metrics(Collector):
    def __init__(
        self, model: Model, gate: Gate, quota: Quota, status: Status, count_pages: Callable[[], int]
    ) -> None:
        self._model, self._gate, self._quota = model, gate, quota
        self._status, self._count_pages = status, count_pages
        self.registry = CollectorRegistry()  # A site that mounts us may use the default one.
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

        def counter(name: str, description: str, *labels: str) -> Counter:
            return Counter(name, description, labels, "toolrouter", registry=self.registry)

        self._answers = counter("answers", "Questions, by how they ended.", "kind")
        self._fallbacks = counter("fallbacks", "Questions that went on without the model.", "why")
        self._reused = counter("reused", "Answers that needed no generation of their own.", "how")
        self._tools = counter("tool_calls", "Tool steps.", "tool", "ok")
        self._calls = counter("model_calls", "Calls to the model.", "purpose")
        self._tokens = counter("model_tokens", "Tokens of the model's calls.", "use")
        self._turns = counter("turns", "Questions that had a turn at the model.")
        self._busy = counter("slot_seconds", "Time spent in the model's calls.")
        self._seconds = Histogram(
            "toolrouter_answer_seconds",
            "From request to last event.",
            buckets=_LATENCY_BUCKETS,
            registry=self.registry,
        )
        # Each series starts at 0, or `rate()` would miss its first increase.
        for kind in (*get_args(Kind), "error", "left"):
            self._answers.labels(kind)

    def observe(self, question: Question, summary: Json) -> None:
        """Count an ended question. `summary` has the fields of its log line."""
        self._answers.labels(summary["kind"]).inc()
        self._seconds.observe(summary["seconds"])
        if "fallback" in summary:
            self._fallbacks.labels(summary["fallback"]).inc()
        if "reused" in summary:
            self._reused.labels(summary["reused"]).inc()
        for tool, step in zip(summary["tools"], question.steps, strict=True):
            self._tools.labels(tool, str(step.ok).lower()).inc()
        self._turns.inc(bool(summary["calls"]))
        for note in question.trace:
            if note["what"] == "model":
                self._busy.inc(note["seconds"])
                self._calls.labels(note["purpose"]).inc()
                for use in ("read", "cached", "written"):
                    self._tokens.labels(use).inc(max(0, note.get(use, 0)))

    def collect(self) -> Iterator[Metric]:
        """The present state. It reads the index, so it is called in a thread."""
        status, model, gate = self._status, self._model, self._gate
        places = [ticket.place for ticket in gate.tickets[:]]  # Place 0 means it holds a slot.
        for name, description, value in (
            ("degraded", "1 while the health is degraded.", status.is_degraded),
            ("answers_open", "Answers under way.", len(status.under_way)),
            ("slots_busy", "Questions at the model.", places.count(0)),
            ("queue_length", "Questions waiting for the model.", len(places) - places.count(0)),
            ("turn_seconds", "For how long a question lately held its slot.", gate.hold_seconds),
            ("model_read_speed", "Prompt tokens a second.", model.speed.read),
            ("model_write_speed", "Written tokens a second.", model.speed.write),
            ("pages", "Pages in the index.", self._count_pages()),
            ("indexing", "1 while the index is being updated.", status.indexing),
        ):
            yield GaugeMetricFamily(f"toolrouter_{name}", description, value)
        states = GaugeMetricFamily("toolrouter_model_state", "1 for its state.", labels=["state"])
        for state in get_args(State):
            states.add_metric([state], state == model.state)
        yield states
        yield CounterMetricFamily("toolrouter_over_quota", "Refusals.", self._quota.refused)
