"""How well main content is extracted: `python -m tests.bench.extraction FOLDER [--pages N]`

FOLDER is a split of WCXB (github.com/Murrough-Foley/web-content-extraction-benchmark), with its
`html/` and `ground-truth/`. Words are compared with those of each page's labelled main content.
"""

import argparse
import gzip
import json
import re
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

import trafilatura

from toolrouter.ingest.formats import read_document
from toolrouter.ingest.outcomes import Unreadable


def extract(data):
    try:
        document = read_document(data, "html", "page")
    except Unreadable:
        return ""
    headings = {heading for section in document.sections for heading in section.headings}
    return "\n".join([document.title, *headings, *(each.text for each in document.sections)])


EXTRACTORS = {
    "toolrouter": extract,
    "trafilatura": lambda data: trafilatura.extract(data, include_comments=False),
}


def words(text):
    return Counter(re.findall(r"\w+", (text or "").lower()))


def score(text, truth):
    found = words(text)
    shared = (found & truth).total()
    return shared / truth.total(), shared / max(found.total(), 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pages", type=int, help="use only the first so many")
    args = parser.parse_args()
    scores, seconds = defaultdict(list), Counter()
    for file in sorted(args.folder.glob("ground-truth/*.json"))[: args.pages]:
        case = json.loads(file.read_bytes())
        if truth := words(case["ground_truth"].get("main_content")):
            data = gzip.decompress((args.folder / "html" / f"{file.stem}.html.gz").read_bytes())
            row = ()
            for name, extractor in EXTRACTORS.items():
                start = time.process_time()
                text = extractor(data)
                seconds[name] += time.process_time() - start
                row += score(text, truth)
            for kind in ("all", case["_internal"]["page_type"]["primary"]):
                scores[kind].append(row)
    print("kind, pages, then recall and precision of toolrouter and of trafilatura alone")
    for kind, rows in sorted(scores.items()):
        means = (f"{mean(column):.3f}" for column in zip(*rows, strict=True))
        print(f"{kind:14} {len(rows):4}", *means)
    print(
        f"Processor time, against trafilatura: {seconds['toolrouter'] / seconds['trafilatura']:.2f}"
    )


if __name__ == "__main__":
    main()
