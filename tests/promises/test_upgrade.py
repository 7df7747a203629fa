"""Upgrading an installed 0.2.0, whose distribution had the name `toolrouter`."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.cli.running import QUICK, STAFF
from tests.ingest.sites import Site
from tests.promises.test_data_0_2 import unpack
from tests.support import PAGES, write_site

ROOT = Path(__file__).parents[2]
RELEASE = "511019fca514ecb77bed6bad6e021eb65be36efd"


def output(*line, **options):
    ended = subprocess.run(line, capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """Of the release and of this tree."""
    folder = tmp_path_factory.mktemp("wheels")
    archive = ["git", "-C", ROOT, "archive", "--output", folder / "old.tar", RELEASE]
    if not shutil.which("git") or subprocess.run(archive, capture_output=True).returncode:
        pytest.skip("the release is not in git's history")
    shutil.unpack_archive(folder / "old.tar", folder / "old")
    for name, tree in {"before": folder / "old", "after": ROOT}.items():
        output(
            sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder / name, cwd=tree
        )
    return [next((folder / name).glob("*.whl")) for name in ("before", "after")]


@pytest.mark.parametrize("uninstalls_first", [True, False], ids=["as told", "over the old one"])
def test_the_command_and_the_data_outlast_the_new_name(tmp_path, wheels, uninstalls_first):
    def pip(*args):
        return output(
            tmp_path / "env/bin/python", "-m", "pip", "--disable-pip-version-check", *args
        )

    # It borrows the dependencies, so that nothing is downloaded.
    venv.create(tmp_path / "env", symlinks=True)
    [packages] = (tmp_path / "env").glob("lib/python*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "toolrouter" not in entry.name and entry.name != "__pycache__":
            (packages / entry.name).symlink_to(entry)
    install = ("install", "--no-deps", "--no-index", "--no-compile")

    pip(*install, wheels[0])
    if uninstalls_first:
        pip("uninstall", "--yes", "toolrouter")
    pip(*install, wheels[1])

    installed = sorted(entry.name.partition("-")[0] for entry in packages.glob("toolrouter*-info"))
    assert installed == (
        ["toolrouter_sse"] if uninstalls_first else ["toolrouter", "toolrouter_sse"]
    )
    command = tmp_path / "env/bin/toolrouter"
    assert output(command, "--version") == f"toolrouter {wheels[1].name.split('-')[1]}\n"
    with Site() as site:
        unpack(write_site(Path("site"), PAGES | STAFF), site.url)
        assert "$9" in output(command, "ask", "What does a kayak cost?", *QUICK)
