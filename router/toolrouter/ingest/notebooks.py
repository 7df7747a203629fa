"""A Jupyter notebook as Markdown. Its outputs are left out, since they may hold anybody's data."""

import re
import warnings

import nbformat

from toolrouter.ingest.outcomes import Unreadable

_REMOVED = re.compile(r"(?i)(?:remove|hide)[-_](?:cell|input)|#\| *(?:include|echo): *false")


def notebook_markdown(text: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            notebook = nbformat.convert(nbformat.reader.reads(text), 4)
        language = notebook.metadata.get("kernelspec", {}).get("language", "python")
        parts = []
        for number, cell in enumerate(notebook.cells):
            if _REMOVED.search(f"{cell.metadata.get('tags')} {cell.source[:200]}"):
                continue
            if cell.cell_type == "code":
                parts.append(f"`````{language}\n{cell.source}\n`````")
            elif cell.cell_type == "markdown" or (number == 0 and cell.source.startswith("---")):
                parts.append(cell.source)
        return "\n\n".join(parts).replace("\0", "").encode(errors="replace").decode()
    except Exception as exc:
        raise Unreadable("is corrupt, or not a notebook") from exc
