"""Words for the changed code that no case ran."""

from collections import defaultdict

from bot.core.report import Coverage
from bot.core.words import counted, listed, quote, ranges

MOST_RANGES = 12


def shortfall(coverage: Coverage) -> str:
    """For the heading of a PR whose coverage is not enough."""
    if coverage.run:
        return f"Only {coverage.percent}% of the Changed Lines Ran"
    files = (name.partition("::")[0] for name in coverage.not_run)
    places = dict.fromkeys("/".join(file.split("/")[:2]) for file in files)
    return f"Not Covered, as no case ran the changes to {listed(places)}"


def places_not_run(coverage: Coverage) -> list[str]:
    """A phrase for each file, with the most missed lines first."""
    functions: dict[str, list[str]] = defaultdict(list)
    for file, _, name in (each.partition("::") for each in coverage.not_run):
        functions[file] += filter(None, [name])
    lines, phrases = coverage.lines_not_run or {}, []
    for file in sorted({*functions, *lines}, key=lambda each: (-len(lines.get(each, ())), each)):
        spans = [f"{a}-{b}" if a < b else str(a) for a, b in ranges(lines.get(file, ()))]
        spans[MOST_RANGES:] = ["…"] * (len(spans) > MOST_RANGES)
        words = [f"{'lines' if lines[file][1:] else 'line'} {', '.join(spans)}"] if spans else []
        words += [f"all of {listed(functions[file])}"] if functions[file] else []
        phrases.append(quote(file, 200) + (f": {'; '.join(words)}" if words else ""))
    missed = (coverage.lines or 0) - (coverage.lines_run or 0)
    if removed := missed - sum(map(len, lines.values())):
        phrases.append(f"{counted(removed, 'line')} that the PR removes, unrun on the base too")
    return phrases
