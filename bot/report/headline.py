"""The top of a report: the verdict in a line, and what was compared."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from bot.backends import all_backends
from bot.core.compare.facts.size import is_negligible
from bot.core.compare.outcome_kinds import BROKEN_TRUNK
from bot.core.ids import EXPORT_FLOW
from bot.core.report import Comparison, SideTotals
from bot.core.run import Outcome, Run
from bot.core.words import counted, listed, quote
from bot.report.causes import Cause

NOT_RUN: dict[Outcome, str] = {
    "lowered": "not run",
    "no_kernel": "with no portable kernel",
    "skipped": "skipped",
    "disabled": "disabled",
    "unmeasured": "not measured",
}


def _is_excused_failure(cause: Cause) -> bool:
    """A failure that does not count as a regression."""
    return cause.kind.rows == "failures" and cause.severity == "changed"


def icon(comparison: Comparison, causes: Sequence[Cause]) -> str:
    verdict = comparison.report.verdict
    if verdict == "regressed":
        return "❌"
    if verdict == "uncovered":
        return "⚪"
    doubtful = any(_is_excused_failure(cause) and not cause.heading.folded for cause in causes)
    mostly_dropped = 2 * _dropped(comparison) > comparison.report.base.cases
    return "⚠️" if verdict == "inconclusive" or doubtful or mostly_dropped else "✅"


def _dropped(comparison: Comparison) -> int:
    """How many of the base's cases the head no longer tries."""
    kinds = ("removed", "disabled", "not_reached")
    return sum(finding.kind in kinds for finding in comparison.report.findings)


def headline(comparison: Comparison, causes: Sequence[Cause]) -> str:
    report = comparison.report
    names = listed(report.flows, 5) if len(report.flows) <= 5 else f"{len(report.flows)} flows"
    flows = f" ({names})" if report.flows else ""
    regressed = [cause for cause in causes if cause.is_regression]
    counts = [*_counts(regressed), *_counts(filter(_is_excused_failure, causes))]
    if report.verdict == "inconclusive":
        counts.insert(0, "Inconclusive")
    elif report.verdict == "uncovered" and report.coverage:
        files = (name.partition("::")[0] for name in report.coverage.not_run)
        places = dict.fromkeys("/".join(file.split("/")[:2]) for file in files)
        counts = [f"Not Covered, as no case ran the changes to {listed(places)}"]
    elif not regressed:
        changes = [cause for cause in causes if not _is_excused_failure(cause)]
        counts = [_all_clear(comparison, bool(counts)), *counts, *_counts(changes)][:5]
        if report.verdict == "changed" and len(counts) == 1:
            changed = sum(f.severity == "changed" and not is_negligible(f) for f in report.findings)
            counts += [counted(changed, "Change")] if changed else []
    words = f"Dr. PTE{flows}: {', '.join(counts)}"
    unrelated = sum(len(cause.findings) for cause in causes if cause.kind is BROKEN_TRUNK)
    return f"{words} ({counted(unrelated, 'Unrelated Failure')})" if unrelated else words


def _all_clear(comparison: Comparison, excused_failures: bool) -> str:
    """Says "No Failures" only if all was run and nothing failed."""
    report = comparison.report
    ran = report.head.passing and not any(
        case.outcome == "lowered" or (case.outcome == "no_kernel" and case.flow == EXPORT_FLOW)
        for case in comparison.head.cases
    )
    partial = report.lowered_only or report.unmeasured_backends or report.caveats
    unrun = report.coverage and report.coverage.not_run
    unselected = any(pair.head is None and not pair.findings for pair in comparison.pairs)
    left_out = unselected or _dropped(comparison)
    is_suite = comparison.head.origin == "suite"
    if not (ran and is_suite) or partial or unrun or left_out or excused_failures:
        return "No Regressions"
    return "No New Failures" if report.head.failing else "No Failures"


def _counts(causes: Iterable[Cause]) -> Iterator[str]:
    counts: Counter[str] = Counter()
    for cause in causes:
        counts[cause.heading.noun] += cause.count
    return (counted(count, *noun.split("|")) for noun, count in counts.items() if noun)


def provenance(comparison: Comparison, pr_number: int | None) -> str:
    base, head = comparison.base, comparison.head
    base_name, head_name = _name(base) or "the base", _name(head) or "the head"
    sides = f"{head_name} against {base_name}"
    if base.commit and head.commit and not (base.label or head.label):
        sides = f"As of commit {head_name} with {'merge base' if pr_number else 'base'} {base_name}"
    outcomes = Counter(case.outcome for case in head.cases)
    cases = counted(len(head.cases), "case")
    if head.origin == "files":
        cases = counted(len(head.cases) + len(head.binaries), "file")
    unrun = ", ".join(f"{outcomes[key]:,} {text}" for key, text in NOT_RUN.items() if outcomes[key])
    pieces = [sides, f"{cases} ({unrun})" if unrun and head.origin != "files" else cases]
    if head.origin == "suite":
        before, after = _binaries(comparison.report.base), _binaries(comparison.report.head)
        origin = after if before == after else f"{before} (base) and {after} (head)"
        pieces.append(f"binaries from {origin}")
    return " · ".join(pieces)


def _name(run: Run) -> str:
    """A long name is a path, and its end tells the two sides apart."""
    return quote(run.name if len(run.name) <= 60 else f"…{run.name[-59:]}")


def _binaries(side: SideTotals) -> str:
    commits = side.environment.binaries_commit.split()
    return listed(commit[:7] for commit in commits) or "an unknown commit"


def limits(comparison: Comparison) -> Iterator[str]:
    """The backends and flows that the verdict does not fully cover."""
    report = comparison.report
    if report.unmeasured_backends:
        yield f"Not measured: {', '.join(map(_with_its_need, report.unmeasured_backends[:12]))}"
    if report.lowered_only and comparison.head.origin != "files":
        yield f"Lowered, not run: {listed(report.lowered_only, 6)}"


def _with_its_need(folder: str) -> str:
    sdk = next((each.sdk for each in all_backends() if each.folders[:1] == (folder,)), "")
    return f"{folder} (needs {sdk})" if sdk else folder[:40]
