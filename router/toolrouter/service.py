"""The parts of a running assistant, as `assembly.assemble` builds them.

Only the entry points take a `Service`. Every other part is given what it uses.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from toolrouter.agent.answers import Answers
from toolrouter.agent.queue import Gate
from toolrouter.config import Settings
from toolrouter.lifecycle import Lifecycle
from toolrouter.models import Model
from toolrouter.quota import Quota
from toolrouter.search import Search
from toolrouter.status import Status
from toolrouter.storage.conversations import Conversations
from toolrouter.storage.store import Store
from toolrouter.tools import Registry

if TYPE_CHECKING:  # A part that is off is never imported.
    from toolrouter.admin.monitoring.metrics import Metrics
    from toolrouter.admin.records.recorder import Records
    from toolrouter.ingest.indexer import Indexer
    from toolrouter.models.budget import TokenBudget
    from toolrouter.personal.memory import Memory
    from toolrouter.personal.reminders import Reminders
    from toolrouter.personal.summaries import Summaries
    from toolrouter.search.writer import QuestionWriter
    from toolrouter.tools.connectors.shop import Shop


@dataclass(eq=False)
class Service:
    settings: Settings
    lifecycle: Lifecycle
    status: Status
    model: Model
    gate: Gate
    quota: Quota
    store: Store
    conversations: Conversations
    search: Search
    registry: Registry
    answers: Answers
    budget: "TokenBudget | None" = None
    indexer: "Indexer | None" = None
    question_writer: "QuestionWriter | None" = None
    shop: "Shop | None" = None
    metrics: "Metrics | None" = None
    records: "Records | None" = None
    memory: "Memory | None" = None
    reminders: "Reminders | None" = None
    summaries: "Summaries | None" = None
    made_token: str | None = None  # The `admin_token`, if personal use needed one to be made.
    features: set[str] = field(default_factory=set)  # For the widget: feedback, handover, push.

    async def __aenter__(self) -> Self:
        try:
            await self.lifecycle.start()
        except BaseException:
            await self.lifecycle.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.lifecycle.close()
