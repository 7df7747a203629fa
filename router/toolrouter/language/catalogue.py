"""The message catalogues: the product's own sentences by language, and the owner's overrides."""

import difflib
import logging
import re
import tomllib
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from toolrouter.errors import SettingsError
from toolrouter.language.detection import fallback_chain
from toolrouter_web import LANGUAGES

Sentences = dict[str, str]  # By `table.key`.
PLACEHOLDER = re.compile(r"\{(\w+)\}")
_TABLES = TypeAdapter(dict[str, Sentences])
_FREE_FORM_TABLES = ("tool_names", "argument_names")  # The owner chooses their keys.
_LIST_KEYS = ("time.weekdays", "time.months")
_TYPO_SIMILARITY = 0.92
log = logging.getLogger(__name__)


class Catalogue:
    def __init__(self, folder: Path | None = None) -> None:
        self.site_language = "en"  # For a visitor whose own language has no catalogue.
        self._overrides = _read_overrides(folder) if folder else {}

    def say(self, key: str, language: str, /, **values: object) -> str:
        """A sentence with its `{placeholders}` filled in. Braces in a value are left alone."""
        sentence = self.sentences(language)[key]
        return PLACEHOLDER.sub(lambda match: str(values.get(match[1], match[0])), sentence)

    def languages(self) -> list[str]:
        return sorted(_bundled() | self._overrides)

    def sentences(self, language: str) -> Sentences:
        """Every sentence, falling back to the site's language and then to English."""
        return self.written("en") | self.written(self.site_language) | self.written(language)

    def written(self, language: str) -> Sentences:
        """The sentences that exist in this language, with no fallback to another."""
        found: Sentences = {}
        for tag in fallback_chain(language):
            found |= _bundled().get(tag, {}) | self._overrides.get(tag, {})
        return found


@cache
def _bundled() -> dict[str, Sentences]:
    return {file.stem: _read(file) for file in LANGUAGES.glob("*.toml")}


def _read_overrides(folder: Path) -> dict[str, Sentences]:
    if not (files := sorted(folder.glob("*.toml"))):
        raise SettingsError(f"{folder} holds no catalogue, such as en.toml. Correct `languages`.")
    overrides = {}
    for file in files:
        sentences = _read(file)
        for key, text in sentences.items():
            if key.partition(".")[0] not in _FREE_FORM_TABLES:
                _check_override(file, key, text)
        canonical_tag = fallback_chain(file.stem)[-1]
        overrides[canonical_tag] = sentences
    return overrides


def _check_override(file: Path, key: str, text: str) -> None:
    """Compare one of the owner's sentences with the English original."""
    english = _bundled()["en"]
    if key not in english:
        if similar := difflib.get_close_matches(key, english, 1, _TYPO_SIMILARITY):
            raise SettingsError(f"{file} has the unknown key {key}. Did you mean {similar[0]}?")
        log.warning("%s has the key %s, which is never used. Delete it.", file, key)
        return
    original = english[key]
    if unknown := set(PLACEHOLDER.findall(text)) - set(PLACEHOLDER.findall(original)):
        raise SettingsError(
            f"In {file}, {key} has no {{{unknown.pop()}}} to fill. Follow: {original}"
        )
    if key in _LIST_KEYS and text.count(",") != original.count(","):
        raise SettingsError(f"In {file}, {key} is not a whole list. Follow: {original}")


def _read(file: Path) -> Sentences:
    try:
        tables = _TABLES.validate_python(tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except ValidationError as exc:
        key = ".".join(map(str, exc.errors()[0]["loc"]))
        raise SettingsError(f'In {file}, write {key} as key = "text", below a [table].') from exc
    except (OSError, ValueError) as exc:
        raise SettingsError(f"Cannot read {file}: {exc}. Correct it, and save as UTF-8.") from exc
    return {f"{name}.{key}": text for name, table in tables.items() for key, text in table.items()}
