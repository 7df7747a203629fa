"""What the console's pages read and change."""

from dataclasses import dataclass

from toolrouter.admin.records.keeping import Records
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

    @property
    def settings(self) -> Settings:
        return self.access.settings

    def require_indexer(self) -> Indexer:
        if not self.indexer:
            raise NoIndex
        return self.indexer
