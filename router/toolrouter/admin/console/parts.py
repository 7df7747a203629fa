"""The parts of the service that the console's pages read and change."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from toolrouter.admin.console.saved_cases import SavedCases
from toolrouter.admin.records.recorder import Records
from toolrouter.agent.answers import Answers
from toolrouter.config import Settings
from toolrouter.errors import NoIndex
from toolrouter.ingest.indexer import Indexer
from toolrouter.lifecycle import Lifecycle
from toolrouter.models import Model
from toolrouter.models.budget import TokenBudget
from toolrouter.search import Search
from toolrouter.search.writer import QuestionWriter
from toolrouter.server.access import Access
from toolrouter.status import Status
from toolrouter.storage.store import Store
from toolrouter.tools import Registry


@dataclass(frozen=True)
class Parts:
    access: Access
    lifecycle: Lifecycle
    status: Status
    store: Store
    records: Records
    answers: Answers
    model: Model
    budget: TokenBudget | None
    registry: Registry
    search: Search
    indexer: Indexer | None
    question_writer: QuestionWriter | None
    # The latest runs from the Tools page, by the id of the form that started each.
    tool_runs: dict[str, asyncio.Task[Any]] = field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return self.access.settings

    @property
    def cases(self) -> SavedCases:
        return SavedCases(self.settings.data)

    def require_indexer(self) -> Indexer:
        if not self.indexer:
            raise NoIndex
        return self.indexer
