"""What the personal tools need before the service starts."""

import pytest

from tests.personal.helpers import personal
from tests.support import make_service
from toolrouter.errors import SettingsError


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"tools": ["read_file"]}, "--allowed-folders"),
        ({"tools": ["run_command"]}, "--allowed-commands"),
        ({"tools": ["web_search"]}, "--searxng-url"),
        ({"tools": ["fetch_page"]}, "--allowed-domains"),
        ({"tools": ["read_file"], "allowed_folders": ["absent"]}, "not a folder"),
        ({"tools": ["run_command"], "allowed_commands": ["*"]}, "allows too much"),
        ({"tools": ["run_command"], "allowed_commands": ["ls 'a"]}, "open quote"),
    ],
)
def test_a_tool_without_its_setting_stops_the_start(tmp_path, settings, why):
    with pytest.raises(SettingsError, match=why):
        personal(tmp_path, **settings)


def test_a_token_is_made_only_for_personal_use_and_kept_private(tmp_path):
    assert make_service(tmp_path).settings.admin_token is None
    assert personal(tmp_path, admin_token="m" * 16).made_token is None
    first, second = (personal(tmp_path).made_token for _ in range(2))
    assert first == second and len(first) >= 32
    for name in ("admin_token", "toolrouter.db"):
        assert (tmp_path / "data" / name).stat().st_mode & 0o777 == 0o600
