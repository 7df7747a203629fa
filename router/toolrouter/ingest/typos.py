"""Patterns of `exclude` and `include` that match nothing, and may be mistyped."""

from collections.abc import Iterable, Iterator

from toolrouter.ingest.outcomes import Outcome, Skipped, Unchanged, Vanished
from toolrouter.ingest.reports import Report
from toolrouter.patterns import matches, nearly_matches, paths_of
from toolrouter.search import Page
from toolrouter.visibility import Rules


def check_patterns(
    outcomes: Iterable[Outcome], rules: Rules, matched: set[str], report: Report
) -> Iterator[Outcome]:
    """Pass the outcomes on, but for pages that an unmatched `exclude` may have been meant for.

    `matched` has the patterns that are known to match a page. The report gets those that do here.
    """
    report.matched = sorted(matched & {*rules.exclude, *rules.include})
    unmatched = {*rules.exclude, *rules.include} - matched
    held: list[tuple[Outcome, set[str]]] = []
    for outcome in outcomes:
        suspects: set[str] = set()
        if unmatched and not isinstance(outcome, Vanished):
            paths = paths_of(outcome.page, getattr(outcome, "url", ""))
            found = {text for text in unmatched if matches([text], paths, text in rules.exclude)}
            report.matched += found
            unmatched -= found
            # A slip in `exclude` lets a page in, and one in `include` keeps it out.
            blamed = rules.exclude if isinstance(outcome, Page | Unchanged) else rules.include
            suspects = unmatched.intersection(blamed)
            suspects = {text for text in suspects if nearly_matches(text, paths, report.source)}
        if suspects:
            held.append((outcome, suspects))
        else:
            yield outcome
    for outcome, suspects in held:
        for pattern in sorted(suspects & unmatched):
            report.mistyped.setdefault(pattern, outcome.page)
            if pattern in rules.exclude:
                outcome = Skipped(outcome.page, f"may be what `{pattern}` is meant to exclude")
        yield outcome
