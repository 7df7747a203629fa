"""Loading settings from arguments, the environment and the settings file."""

from pathlib import Path

import pytest

from tests.support import write_site
from toolrouter.config import load
from toolrouter.errors import SettingsError


def test_flags_beat_the_environment_which_beats_the_file(monkeypatch):
    Path("toolrouter.toml").write_text('\ufeffport = 1\nslots = 2\nqueue = 3\nshortcuts = "off"')
    monkeypatch.setenv("TOOLROUTER_PORT", "10")
    monkeypatch.setenv("TOOLROUTER_SLOTS", "20")
    monkeypatch.setenv("TOOLROUTER_ORIGINS", "https://a.example, https://b.example")
    settings = load(port="100")

    assert (settings.port, settings.slots, settings.queue) == (100, 20, 3)
    assert settings.shortcuts is False
    assert settings.origins == ["https://a.example", "https://b.example"]


def test_paths_in_a_file_are_relative_to_it(tmp_path):
    site = write_site(tmp_path / "etc" / "pages")
    (site.parent / "my.toml").write_text('sources = "pages"\ndata = "db"')
    settings = load(config=site.parent / "my.toml")
    assert (settings.sources, settings.data) == ([str(site)], site.parent / "db")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("modle_url = 1", "`modle_url` in toolrouter.toml. Did you mean `model_url`"),
        ("rounds = 11", "`rounds` in toolrouter.toml.*10"),
        ("port = ", "Cannot read toolrouter.toml"),
        ('origins = ["example.com"]', "origins.*https://"),
        ("# caf\udce9", "Save it as UTF-8"),
    ],
)
def test_an_error_in_the_file_names_its_cause(text, named):
    Path("toolrouter.toml").write_text(text, errors="surrogateescape")
    with pytest.raises(SettingsError, match=named):
        load()


def test_kubernetes_service_variables_are_ignored(monkeypatch, caplog):
    given = {"PORT": "tcp://10.0.0.9:80", "SERVICE_HOST": "10.0.0.9", "PORT_80_TCP_PORT": "80"}
    for name, value in given.items():
        monkeypatch.setenv(f"TOOLROUTER_{name}", value)
    assert (load().port, caplog.text) == (8000, "")


def test_a_tool_or_model_name_is_not_read_as_a_folder_of_that_name(tmp_path):
    for name in ("reminders", "none"):
        (tmp_path / "etc" / name).mkdir(parents=True)
    (file := tmp_path / "etc/toolrouter.toml").write_text('tools = ["reminders"]\nmodel = "none"')
    assert (load(config=file).tools, load(config=file).model) == (["reminders"], "none")
