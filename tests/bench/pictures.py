"""Takes the README's pictures from a real service: a how-to answer, and the search dialog."""

import argparse
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support import serve_process, settled

IMAGES = Path(__file__).parents[2] / "docs" / "images"
QUESTION, TYPED = "How do I make a backup of a SQLite database?", "refnd"
SCREEN = {"viewport": {"width": 1200, "height": 760}, "reduced_motion": "reduce"}


def take(url, folder):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(**SCREEN).new_page()
        page.goto(f"{url}/pricing")
        page.keyboard.press("Control+k")
        page.get_by_role("combobox").fill(TYPED)
        expect(page.get_by_role("option").nth(2)).to_be_visible()
        page.keyboard.press("ArrowDown")
        page.screenshot(path=folder / "search.png")
        page.keyboard.press("Escape")
        page.evaluate("question => toolrouter.ask(question)", QUESTION)
        expect(page.locator(".answer pre").first).to_be_in_viewport()
        page.screenshot(path=folder / "widget.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--to", type=Path, default=IMAGES)
    parser.add_argument("--model", default="none")
    args = parser.parse_args()
    flags = ["--demo", "on", "--model", args.model]
    with tempfile.TemporaryDirectory() as data, serve_process("--data", data, *flags) as (url, _):
        settled(url)
        take(url, args.to)
