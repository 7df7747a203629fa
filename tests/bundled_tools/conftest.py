"""A folder of notes, with the kinds of file that must not be read."""

import os

import pytest

from tests.support import write_site

NOTES = {
    "todo.md": "# Things\n\n- [ ] Renew passport\n- [x] Pay rent\n",
    "work/plan.md": "# Plan\n\nThe launch is on 9 May.\nTODO: email the printer\n\n"
    "## To do\n- book a room\n",
    "家.md": "# 家务\n\n热水器保修到2027年。\n待办：换滤芯\n",
    "lists.txt": "Shopping:\n- milk\n- rye bread\n\nWinter:\n"
    "After a long wait and two calls, the boiler was finally serviced by\nKestrel Heating.\n",
    ".env": "KEY=secret",
    "a/same.txt": "one",
    "b/same.txt": "two",
}


@pytest.fixture
def notes(tmp_path):
    folder = write_site(tmp_path / "notes", NOTES)
    write_site(tmp_path / "notes-private", {"diary.txt": "TODO: secret"})
    (folder / "link.txt").symlink_to(tmp_path / "notes-private/diary.txt")
    (folder / "door").symlink_to(tmp_path / "notes-private")
    (folder / "photo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)))
    (folder / "huge.log").write_text("x" * (2**20 + 1))
    os.mkfifo(folder / "pipe")
    return folder
