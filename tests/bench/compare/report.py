"""The comparison as a Markdown table and an SVG chart."""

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


def chart(results):
    """How many times as long as toolrouter each way takes, on the same questions."""
    bars = sorted((slower(rows, results["toolrouter"]), way) for way, rows in results.items())
    height = 48 + 30 * len(bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 {height}" role="img" '
        'font-family="sans-serif" font-size="14" fill="#1f2937">',
        f'<rect width="760" height="{height}" fill="#fff"/>',
        '<text x="160" y="24" font-weight="bold">Time to a whole answer</text>',
    ]
    for n, (times, way) in enumerate(bars):
        y, colour = 38 + 30 * n, "#2563eb" if way == "toolrouter" else "#9ca3af"
        width = round(540 * times / bars[-1][0])
        parts.append(f'<text x="150" y="{y + 15}" text-anchor="end">{way}</text>')
        parts.append(f'<rect x="160" y="{y}" width="{width}" height="20" fill="{colour}"/>')
        parts.append(f'<text x="{166 + width}" y="{y + 15}">{times:.1f}×</text>')
    return "\n".join([*parts, "</svg>\n"])
