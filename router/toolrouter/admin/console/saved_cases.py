"""The file of saved cases: a suite for `toolrouter eval`, which the owner may also edit by hand."""

import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson

from toolrouter.errors import Refusal
from toolrouter.events import Json

_write_lock = threading.RLock()


@dataclass
class CaseLine:
    text: str

    @property
    def key(self) -> str:
        """Names the line in a form, even after other lines have changed."""
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]

    @property
    def case(self) -> Json:
        """Empty if the line is not a JSON object. Such a line is kept, for the owner to fix."""
        with suppress(orjson.JSONDecodeError):
            if isinstance(case := orjson.loads(self.text), dict):
                return case
        return {}


class SavedCases:
    """All calls are blocking."""

    def __init__(self, data_folder: Path) -> None:
        self.file = data_folder / "suite" / "cases.jsonl"

    def read(self) -> list[CaseLine]:
        try:
            text = self.file.read_text(encoding="utf-8-sig") if self.file.exists() else ""
        except UnicodeError as exc:
            raise Refusal(409, "malformed", f"{self.file} is not UTF-8. Save it as UTF-8.") from exc
        return [CaseLine(line) for line in text.split("\n") if line.strip()]

    def add(self, cases: list[Json]) -> None:
        """Each replaces any saved case with the same question and history."""
        inputs = [_input_of(case) for case in cases]
        self._rewrite(lambda line: _input_of(line.case) not in inputs, cases)

    def replace(self, old: list[Json], new: list[Json]) -> None:
        """Replace the old cases with the new, unless none of the old is saved."""
        with _write_lock:
            if any(line.case in old for line in self.read()):
                self._rewrite(lambda line: line.case not in old, [])
                self.add(new)

    def delete(self, key: str) -> None:
        self._rewrite(lambda line: line.key != key, [])

    def _rewrite(self, keep: Callable[[CaseLine], bool], added: list[Json]) -> None:
        with _write_lock:
            lines = [line.text for line in self.read() if keep(line)]
            lines += [orjson.dumps(case).decode() for case in added]
            self.file.parent.mkdir(exist_ok=True)
            draft = self.file.with_suffix(".draft")
            draft.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
            draft.replace(self.file)


def _input_of(case: Json) -> tuple[object, object]:
    return case.get("q"), case.get("history", [])
