"""The comparison as a Markdown table and an SVG chart."""

from statistics import fmean

HEADINGS = (
    "Way | Questions | Right | Searched | To sources | To first word | To the end | Calls "
    "| Tokens read | Written | Slower by"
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
    ours = results["toolrouter"]
    fewest = len(results.get("retrieve-then-write", ours))
    shown = [*results.items()]
    if fewest < len(ours):
        shown.insert(1, (f"toolrouter, first {fewest}", ours[:fewest]))
    lines = [HEADINGS, " | ".join(["---"] * (HEADINGS.count("|") + 1))]
    for way, rows in shown:
        cells = [way, len(rows), f"{mean(rows, 'right'):.2f}", f"{mean(rows, 'searched'):.2f}"]
        cells += [seconds(mean(rows, name)) for name in ("to_sources", "to_first_word", "to_end")]
        cells += [f"{mean(rows, 'calls'):.2f}", round(mean(rows, "read"))]
        cells += [round(mean(rows, "written")), f"{slower(rows, ours):.1f}×"]
        lines.append(" | ".join(map(str, cells)))
    return "\n".join(f"| {line} |" for line in lines)


def chart(results):
    """Mean seconds and right answers, on the same questions. A way asked fewer is left out."""
    fewest = len(results.get("retrieve-then-write", results["toolrouter"]))
    bars = [
        (way, mean(rows[:fewest], "to_end"), mean(rows[:fewest], "right"))
        for way, rows in results.items()
        if len(rows) >= fewest
    ]
    longest, height = max(bar[1] for bar in bars), 48 + 30 * len(bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 {height}" role="img" '
        'font-family="sans-serif" font-size="14" fill="#1f2937">',
        f'<rect width="760" height="{height}" fill="#fff"/>',
        '<text x="160" y="24" font-weight="bold">Seconds a question</text>',
        f'<text x="560" y="24" font-weight="bold">Right, of {fewest}</text>',
    ]
    for n, (way, took, right) in enumerate(sorted(bars, key=lambda bar: bar[1])):
        y, colour = 38 + 30 * n, "#2563eb" if way == "toolrouter" else "#9ca3af"
        parts.append(f'<text x="150" y="{y + 15}" text-anchor="end">{way}</text>')
        for x, width, label in (
            (160, 330 * took / longest, f"{took:.1f}"),
            (560, 160 * right, round(right * fewest)),
        ):
            parts.append(f'<rect x="{x}" y="{y}" width="{width:.0f}" height="20" fill="{colour}"/>')
            parts.append(f'<text x="{x + width + 6:.0f}" y="{y + 15}">{label}</text>')
    return "\n".join([*parts, "</svg>\n"])
