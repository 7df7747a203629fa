"""Which pages a sitemap's `lastmod` spares a request."""

import time
from collections.abc import Mapping
from datetime import date, timedelta

from toolrouter.events import Json
from toolrouter.ingest.outcomes import EDITION, Outcome, Unchanged
from toolrouter.search.pages import Page

_ROUNDS = 40  # Refreshes within which every page is fetched, whatever the sitemap says.


class Lastmod:
    def __init__(self, known: Mapping[str, Json]) -> None:
        self.listed: dict[str, str] = {}
        self._known = known
        dated = [page for page, stamp in known.items() if "lastmod" in stamp]
        dated.sort(key=lambda page: known[page]["fetched"])
        self.samples = dated[: max(1, len(dated) // _ROUNDS)]
        self._believed = True

    def spares(self, address: str) -> bool:
        return self._believed and address not in self.samples and self._vouches_for(address)

    def note(self, outcome: Outcome) -> None:
        """Stamp a fetched page. One that changed unannounced discredits the sitemap this time."""
        address, content = outcome.page, None
        if isinstance(outcome, Page | Unchanged):
            content = outcome.stamp["content"]
            outcome.stamp = {key: value for key, value in outcome.stamp.items() if key != "lastmod"}
            if _is_over(stated := self.listed.get(address, "")):
                outcome.stamp |= {"lastmod": stated, "fetched": time.time()}
        if self._vouches_for(address) and content != self._known[address]["content"]:
            self._believed = False

    def _vouches_for(self, address: str) -> bool:
        stamp = self._known.get(address, {})
        is_current = stamp.get("edition") == EDITION and "lastmod" in stamp
        is_current &= "unconfirmed" not in stamp
        return is_current and stamp["lastmod"] == self.listed.get(address)


def _is_over(lastmod: str) -> bool:
    """A bare date would hide a second change on that day, which may go on in another time zone."""
    yesterday = (date.today() - timedelta(1)).isoformat()
    return len(lastmod) > len(yesterday) or (len(lastmod) == len(yesterday) and lastmod < yesterday)
