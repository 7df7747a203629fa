"""The comparison as a Markdown table."""

from statistics import fmean

HEADINGS = (
    "Way | Questions | Useful | Misleading | First words, nine in ten | To the end | Calls | Slower"
)


def mean(rows, name):
    known = [row[name] for row in rows if row[name] is not None]
    return fmean(known) if known else None


def seconds(value):
    return "–" if value is None else f"{value:.2f} s"


def slower(rows, ours):
    """Against toolrouter on the very same questions."""
    pairs = list(zip(rows, ours, strict=False))
    return sum(row["to_end"] for row, _ in pairs) / sum(our["to_end"] for _, our in pairs)


def table(results):
    """Every way on the questions that all of them got to."""
    count = min(map(len, results.values()))
    lines = [HEADINGS, " | ".join(["---"] * (HEADINGS.count("|") + 1))]
    for way, every in results.items():
        rows = every[:count]
        waits = sorted(row["to_first_word"] for row in rows)
        cells = [way, count, *(f"{mean(rows, name):.2f}" for name in ("useful", "misleading"))]
        cells += [seconds(waits[-(count // 10) - 1]), seconds(mean(rows, "to_end"))]
        cells += [f"{mean(rows, 'calls'):.2f}", f"{slower(rows, results['toolrouter']):.1f}×"]
        lines.append(" | ".join(map(str, cells)))
    return "\n".join(f"| {line} |" for line in lines)
