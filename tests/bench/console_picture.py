"""Takes docs/images/console.png: the Gaps page, after a few questions about the demo's pages."""

import argparse
import shutil
import tempfile
from pathlib import Path

import httpx
from playwright.sync_api import sync_playwright

from tests.support import chat, serve_process, settled, wait_until
from toolrouter_web import ROOT

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "console.png"
SITE = ROOT / "demo"  # As an ordinary folder, so without the questions that the demo ships.
TOKEN = "the-pictures-token"
OWNER = {"Authorization": f"Bearer {TOKEN}"}
QUESTIONS = [
    *["My package did not arrive"] * 4,
    *["Are dogs allowed?"] * 2,
    "Can I bring my dog?",
]


def take(url, picture):
    for question in QUESTIONS:
        chat(url, question)
    wait_until(lambda: "being grouped" not in httpx.get(f"{url}/admin/gaps", headers=OWNER).text)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 590}, extra_http_headers=OWNER)
        page.goto(f"{url}/admin/gaps")
        page.screenshot(path=picture)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--to", type=Path, default=PICTURE)
    flags = [SITE, "--model", "none", "--quota", "none", "--admin-token", TOKEN]
    with tempfile.TemporaryDirectory() as data, serve_process("--data", data, *flags) as (url, _):
        settled(url)
        take(url, parser.parse_args().to)
