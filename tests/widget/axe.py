"""Accessibility checks with axe-core, for any page open in Playwright."""

from pathlib import Path

import pytest

AXE = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"


def serious_findings(page):
    """The serious and critical violations on the page, shadow roots included, one line each."""
    if not AXE.exists():
        pytest.skip("axe-core is absent: run `npm install --no-save --no-package-lock axe-core`")
    # Evaluated rather than added as a script tag, which the page's CSP would refuse.
    page.evaluate(AXE.read_text(encoding="utf-8") + ";null")
    report = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")
    return [
        f"{violation['id']} at {node['target']}: {node['failureSummary']}"
        for violation in report["violations"]
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]
