import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]


def imported(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (each.name.partition(".")[0] for each in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def plain(requirement):
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0].lower())


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [v for k, v in project["optional-dependencies"].items() if k not in ("test", "dev")]
    declared = {plain(each) for group in (project["dependencies"], *extras) for each in group}
    files = [file for top in ("router", "tools", "web") for file in (ROOT / top).rglob("*.py")]
    names = {name for file in files for name in imported(file)} - sys.stdlib_module_names
    providers = packages_distributions()
    assert [
        name
        for name in sorted(names)
        if not name.startswith("toolrouter")
        and declared.isdisjoint(map(plain, providers.get(name, [name])))
    ] == []
