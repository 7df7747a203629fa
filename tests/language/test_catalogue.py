"""The message catalogues, and an owner's overrides."""

import re

import pytest

from tests.support import ScriptedModel, ask, make_service, write_site
from toolrouter.errors import SettingsError
from toolrouter.language.catalogue import PLACEHOLDER, Catalogue
from toolrouter_web import LANGUAGES

ENGLISH = Catalogue().written("en")
OTHERS = ["de", "es", "fr", "ja", "pt", "ru", "zh", "zh-Hant"]


def placeholders_by_key(sentences):
    return {key: sorted(PLACEHOLDER.findall(text)) for key, text in sentences.items()}


def test_the_bundled_languages():
    assert Catalogue().languages() == sorted(["en", *OTHERS])


@pytest.mark.parametrize("language", OTHERS)
def test_a_catalogue_has_every_key_and_placeholder_and_no_other(tmp_path, language):
    text = (LANGUAGES / f"{language}.toml").read_text(encoding="utf-8")
    alone = Catalogue(write_site(tmp_path, {"xx.toml": text})).written("xx")
    assert placeholders_by_key(alone) == placeholders_by_key(ENGLISH)
    assert all(alone.values())
    assert "model-written" in text.splitlines()[0]


@pytest.mark.parametrize(
    ("language", "site", "send"),
    [
        ("zh-TW", "en", "送出"),
        ("zh_hant_HK", "en", "送出"),
        ("zh-Hans-HK", "en", "发送"),
        ("pt-BR", "de", "Enviar"),
        ("pl", "de", "Senden"),
        ("pl", "fi", "Send"),
    ],
)
def test_a_language_falls_back_to_its_parent_tag_and_then_to_the_sites(language, site, send):
    catalogue = Catalogue()
    catalogue.site_language = site
    assert catalogue.say("widget.send", language) == send


@pytest.mark.anyio
async def test_an_owner_changes_a_sentence_and_adds_a_language(tmp_path):
    words = {
        "en.toml": '\ufeff[answer]\r\ndeclined = "Call us."\r\n[tool_names]\r\nstock = "Stock"',
        "PL.toml": '[answer]\ndeclined = "Nic nie znaleziono."',
    }
    write_site(tmp_path / "etc/words", words)
    (config := tmp_path / "etc/toolrouter.toml").write_text('languages = "words"')
    async with make_service(tmp_path, config=config) as service:
        for q, text in [
            ("Who won the match yesterday?", "Call us."),
            ("Kto wygrał wczorajszy mecz piłkarski?", "Nic nie znaleziono."),
            ("Thank you!", ENGLISH["talk.thank"]),
        ]:
            assert (await ask(service, q))[-1]["text"] == text


def test_an_owners_regional_catalogue_has_the_tag_that_browsers_use(tmp_path):
    catalogue = Catalogue(write_site(tmp_path, {"pt_pt.toml": '[widget]\nsearch = "Procurar"'}))
    assert "pt-PT" in catalogue.languages()
    said = [catalogue.say(key, "pt-PT") for key in ("widget.search", "widget.close")]
    assert said == ["Procurar", "Fechar"]


@pytest.mark.anyio
async def test_a_partial_catalogue_does_not_ask_the_model_for_english(tmp_path):
    words = write_site(tmp_path / "words", {"pl.toml": '[widget]\nsend = "Wyślij"'})
    pages, model = {"a.md": "# Wysyłka\n\nWysyłka paczki kosztuje 12 złotych.\n"}, ScriptedModel()
    async with make_service(
        tmp_path, model, pages=pages, languages=words, answers="written"
    ) as service:
        await ask(service, "Ile kosztuje wysyłka paczki?")
    assert model.prompts[0].messages[-1]["content"].endswith("Answer in the question's language.")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("en.txt", b"", "holds no catalogue"),
        ("en.toml", b'[answer]\ndecline = "No."', "Did you mean answer.declined?"),
        ("en.toml", b'[answer]\ndeclined = "No {thing}."', "has no {thing} to fill"),
        ("en.toml", b'declined = "No."', "below a [table]"),
        ("en.toml", b"[answer]\ndeclined = No.", "line 2"),
        ("de.toml", b'[widget]\nclose = "Schlie\xdfen"', "save as UTF-8"),
        ("pl.toml", b'[time]\nweekdays = "pn wt"', "not a whole list"),
    ],
)
def test_a_broken_folder_is_refused_with_its_cause(tmp_path, name, content, cause):
    (folder := tmp_path / "words").mkdir()
    (folder / name).write_bytes(content)
    with pytest.raises(SettingsError, match=re.escape(cause)) as refusal:
        make_service(tmp_path, languages=folder)
    assert str(folder) in str(refusal.value)
