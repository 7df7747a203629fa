"""What the product itself says, in each language: ours, and the owner's over it."""

import difflib
import logging
import re
import tomllib
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from toolrouter.errors import SettingsError
from toolrouter.language.detection import lineage
from toolrouter_web import LANGUAGES

Sentences = dict[str, str]  # By `table.key`.
PLACEHOLDER = re.compile(r"\{(\w+)\}")
_TABLES = TypeAdapter(dict[str, Sentences])
_OPEN_TABLES = ("tool_names", "argument_names")  # Their keys are the owner's own.
_LISTS = ("time.weekdays", "time.months")
_TYPO_SIMILARITY = 0.92
log = logging.getLogger(__name__)


class Catalogue:
    def __init__(self, folder: Path | None = None) -> None:
        self.site_language = "en"  # For a visitor whose own language has no catalogue.
        self._own = _read_owners(folder) if folder else {}

    def say(self, key: str, language: str, /, **values: object) -> str:
        """A sentence with its `{placeholders}` filled. The values stay text."""
        sentence = self.sentences(language)[key]
        return PLACEHOLDER.sub(lambda name: str(values.get(name[1], name[0])), sentence)

    def languages(self) -> list[str]:
        return sorted(_ours() | self._own)

    def sentences(self, language: str) -> Sentences:
        """Every sentence. What the language lacks is in the site's, else in English."""
        return self.written("en") | self.written(self.site_language) | self.written(language)

    def written(self, language: str) -> Sentences:
        """Only the sentences that are in this language."""
        found: Sentences = {}
        for tag in lineage(language):
            found |= _ours().get(tag, {}) | self._own.get(tag, {})
        return found


@cache
def _ours() -> dict[str, Sentences]:
    return {file.stem: _read(file) for file in LANGUAGES.glob("*.toml")}


def _read_owners(folder: Path) -> dict[str, Sentences]:
    if not (files := sorted(folder.glob("*.toml"))):
        raise SettingsError(f"{folder} holds no catalogue, such as en.toml. Correct `languages`.")
    found, english = {}, _ours()["en"]
    for file in files:
        found[lineage(file.stem)[-1]] = sentences = _read(file)
        for key, text in sentences.items():
            if key.partition(".")[0] in _OPEN_TABLES:
                continue
            if key not in english:
                if typo := difflib.get_close_matches(key, english, 1, _TYPO_SIMILARITY):
                    raise SettingsError(
                        f"{file} has the unknown key {key}. Did you mean {typo[0]}?"
                    )
                log.warning("%s has the key %s, which is never said. Delete it.", file, key)
                continue
            if strays := {*PLACEHOLDER.findall(text)} - {*PLACEHOLDER.findall(english[key])}:
                raise SettingsError(
                    f"In {file}, {key} has no {{{strays.pop()}}} to fill. Follow: {english[key]}"
                )
            if key in _LISTS and text.count(",") != english[key].count(","):
                raise SettingsError(f"In {file}, {key} is not a whole list. Follow: {english[key]}")
    return found


def _read(file: Path) -> Sentences:
    try:
        tables = _TABLES.validate_python(tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except ValidationError as exc:
        key = ".".join(map(str, exc.errors()[0]["loc"]))
        raise SettingsError(f'In {file}, write {key} as key = "text", below a [table].') from exc
    except (OSError, ValueError) as exc:
        raise SettingsError(f"Cannot read {file}: {exc}. Correct it, and save as UTF-8.") from exc
    return {f"{name}.{key}": text for name, table in tables.items() for key, text in table.items()}
