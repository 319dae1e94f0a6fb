"""Finds the lines that a PR changed and that a regression points at, or that no case ran."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from bot.core.compare.facts.delegation import new_fallbacks
from bot.core.compare.outcomes.failures import error_line
from bot.core.report import Comparison, Coverage, Pair
from bot.core.words import case_name, counted, plain, ranges, shorten
from bot.github.acceptance import FAILURES
from bot.github.client.payloads import ChangedFile
from bot.github.comment_state import NOT_RUN, LineNote

PLACE = re.compile(r"(.+?):(\d{1,9})(?:: ?(.*)|$)")
HUNK_START = re.compile(r"@@ -\S+ \+(\d+)")


def line_notes(comparison: Comparison, files: Sequence[ChangedFile]) -> tuple[LineNote, ...]:
    changed = defaultdict(list)
    for file in files:
        for line, text in _added_lines(file.patch):
            changed[line].append((file.filename, " ".join(text.split())))
    found: dict[tuple[str, int, str], dict[str, str]] = defaultdict(dict)
    for pair in comparison.pairs:
        for source, title, words in _pointers(pair):
            name, number, code = match.groups() if (match := PLACE.match(source)) else ("", "0", "")
            for path, text in changed[int(number)]:
                # A file of ExecuTorch's is named from its package or suite, so its text decides.
                if path == name or (path.endswith(f"/{name}") and text == code):
                    found[path, int(number), title].setdefault(pair.id, words)
    notes = []
    for (path, line, title), cases in sorted(found.items()):
        case, words = next(iter(cases.items()))
        where = f"{counted(len(cases), 'case')}, such as " if len(cases) > 1 else ""
        message = f"{plain(shorten(words, 200))} (in {where}{case_name(case)})"
        notes.append(LineNote(path, line, title, message))
    return (*notes, *_lines_not_run(comparison.report.coverage))


def _lines_not_run(coverage: Coverage | None) -> list[LineNote]:
    """The longest stretches come first, since a check has room for few notes."""
    missed = (coverage and coverage.lines_not_run) or {}
    notes = (
        LineNote(
            path,
            first,
            NOT_RUN,
            f"No case ran {'these lines' if last > first else 'this line'}.",
            last - first,
        )
        for path in missed
        for first, last in ranges(missed[path])
    )
    return sorted(notes, key=lambda note: -note.more_lines)


def _pointers(pair: Pair) -> Iterator[tuple[str, str, str]]:
    """Yields the source line, the title and the words of each regression that has a line."""
    base, head = pair.base, pair.head
    for finding in pair.findings:
        if finding.severity != "regressed" or not head:
            continue
        if finding.kind in FAILURES and head.diagnosis:
            yield head.diagnosis.location, "New failure", error_line(head.error)
        if finding.kind == "delegation_lost" and base:
            for each in (each for op in finding.ops for each in new_fallbacks(op, base, head)):
                reason = each.reason or "the partitioner gave no reason"
                yield each.source, "Lost delegation", f"{each.op} fell back: {reason}"


def _added_lines(patch: str) -> Iterator[tuple[int, str]]:
    number = 0
    for line in patch.split("\n"):
        if start := HUNK_START.match(line):
            number = int(start[1])
        elif not line.startswith(("-", "\\")):
            if line.startswith("+"):
                yield number, line[1:]
            number += 1
