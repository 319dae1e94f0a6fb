"""The top of a report: the verdict in a line, what was compared, and the totals."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from bot.core.report import Comparison, Kind, Pair, SideTotals
from bot.core.run import Outcome, Run
from bot.core.words import counted, listed
from bot.report.causes import Cause
from bot.report.escaping import quote
from bot.core.units import percent_change, size

Nouns = dict[Kind, tuple[str, str]]

REGRESSIONS: Nouns = {
    "new_failure": ("New Failure", ""),
    "newly_skipped": ("Newly Skipped", "Newly Skipped"),
    "changed_failure": ("Worse Failure", ""),
    "removed": ("Case Vanished", "Cases Vanished"),
    "disabled": ("Case No Longer Runs", "Cases No Longer Run"),
    "signature_changed": ("Breaking Change", ""),
    "delegation_lost": ("Op Lost Delegation", "Ops Lost Delegation"),
    "accuracy_lost": ("Accuracy Regression", ""),
    "over_budget": ("Over Budget", "Over Budget"),
    "size_grew": ("Size Regression", ""),
    "kernels_grew": ("Kernel Regression", ""),
    "memory_grew": ("Memory Regression", ""),
}
OTHER_FAILURES: Nouns = {
    "added": ("Failing New Case", ""),
    "unmatched_failure": ("Unmatched Failure", ""),
    "changed_failure": ("Changed Failure", ""),
    "flaky": ("Flaky", "Flaky"),
}
CHANGES: Nouns = {
    "fixed": ("Fixed", "Fixed"),
    "delegation_gained": ("Op Gained Delegation", "Ops Gained Delegation"),
    "disabled": ("Disabled", "Disabled"),
    "removed": ("Removed", "Removed"),
    "size_grew": ("Larger PTE", ""),
    "size_shrank": ("Smaller PTE", ""),
    "added": ("Added", "Added"),
    "renamed": ("Renamed", "Renamed"),
}
NOT_RUN: dict[Outcome, str] = {
    "lowered": "not run",
    "no_kernel": "with no portable kernel",
    "skipped": "skipped",
    "disabled": "disabled",
    "unmeasured": "not measured",
}


def other_failures(causes: Sequence[Cause]) -> list[Cause]:
    failures = (c for c in causes if c.kind in OTHER_FAILURES and not c.is_regression)
    return [cause for cause in failures if cause.kind != "added" or cause.failing]


def icon(comparison: Comparison, causes: Sequence[Cause]) -> str:
    verdict = comparison.report.verdict
    if verdict == "regressed":
        return "❌"
    doubtful = any(cause.kind != "flaky" for cause in other_failures(causes))
    mostly_dropped = 2 * _dropped(comparison) > comparison.report.base.cases
    return "⚠️" if verdict == "inconclusive" or doubtful or mostly_dropped else "✅"


def _dropped(comparison: Comparison) -> int:
    """How many of the base's cases the head no longer tries."""
    kinds = ("removed", "disabled", "not_reached")
    return sum(finding.kind in kinds for finding in comparison.report.findings)


def headline(comparison: Comparison, causes: Sequence[Cause]) -> str:
    report = comparison.report
    flows = f" ({listed(report.flows, 5)})" if report.flows else ""
    regressed = [cause for cause in causes if cause.is_regression]
    counts = [*_counts(regressed, REGRESSIONS), *_counts(other_failures(causes), OTHER_FAILURES)]
    if report.verdict == "inconclusive":
        counts.insert(0, "Inconclusive")
    elif not regressed:
        changes = [cause for cause in causes if cause.kind != "added" or not cause.failing]
        counts = [_all_clear(comparison, bool(counts)), *counts, *_counts(changes, CHANGES)][:5]
        if report.verdict == "changed" and len(counts) == 1:
            changed = sum(finding.severity == "changed" for finding in report.findings)
            counts.append(counted(changed, "Change"))
    words = f"Dr. PTE{flows}: {', '.join(counts)}"
    unrelated = sum(len(cause.findings) for cause in causes if cause.kind == "broken_trunk")
    return f"{words} ({counted(unrelated, 'Unrelated Failure')})" if unrelated else words


def _all_clear(comparison: Comparison, other_failures: bool) -> str:
    """Says "No Failures" only if all was run and nothing failed."""
    report = comparison.report
    ran = report.head.passing and all(case.outcome != "lowered" for case in comparison.head.cases)
    partial = report.lowered_only or report.unmeasured_backends or report.caveats
    unselected = any(pair.head is None and not pair.findings for pair in comparison.pairs)
    left_out = unselected or _dropped(comparison)
    if not ran or partial or left_out or other_failures or comparison.head.origin != "suite":
        return "No Regressions"
    return "No New Failures" if report.head.failing else "No Failures"


def _counts(causes: Sequence[Cause], nouns: Nouns) -> Iterator[str]:
    counts: Counter[Kind] = Counter()
    for cause in causes:
        counts[cause.kind] += 1 if cause.kind.startswith("delegation") else len(cause.findings)
    return (counted(counts[kind], *noun) for kind, noun in nouns.items() if counts[kind])


def provenance(comparison: Comparison, pr_number: int | None) -> str:
    base, head = comparison.base, comparison.head
    base_name, head_name = _name(base) or "the base", _name(head) or "the head"
    sides = f"{head_name} against {base_name}"
    if base.commit and head.commit and not (base.label or head.label):
        sides = f"As of commit {head_name} with {'merge base' if pr_number else 'base'} {base_name}"
    outcomes = Counter(case.outcome for case in head.cases)
    cases = counted(len(head.cases), "file" if head.origin == "files" else "case")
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
    """What the verdict does not speak for."""
    report = comparison.report
    if report.unmeasured_backends:
        yield f"Not measured: {', '.join(name[:40] for name in report.unmeasured_backends[:12])}"
    if report.lowered_only and comparison.head.origin != "files":
        yield f"Lowered, not run: {listed(report.lowered_only, 6)}"


def totals(comparison: Comparison, pr_number: int | None) -> list[str]:
    """A diff of the totals, or nothing if they are the same. It holds no text from a Run."""
    rows = list(_total_rows(comparison))
    if all(sign == " " for sign, *_ in rows):
        return []
    width = max(9, *(len(value) for row in rows for value in row[2:4]))
    change = max(6, *(len(row[4]) for row in rows))

    def line(sign: str, name: str, before: str, after: str, difference: str) -> str:
        return f"{sign:<2}{name:<9} {before:>{width}} {after:>{width}} {difference:>{change}}"

    header = line("##", "", "base", f"#{pr_number}" if pr_number else "head", "+/-") + " ##"
    title = f"@@{'Backend Diff':^{len(header) - 4}}@@"
    return [title, header, "=" * len(header), *(line(*row).rstrip() for row in rows)]


def _total_rows(comparison: Comparison) -> Iterator[tuple[str, str, str, str, str]]:
    base, head = comparison.report.base, comparison.report.head
    pairs = list(filter(_is_gain_or_loss, comparison.pairs))
    for name, outcome, good in (("Passing", "passed", 1), ("Failing", "failed", -1)):
        before = sum(pair.base is not None and pair.base.outcome == outcome for pair in pairs)
        after = sum(pair.head is not None and pair.head.outcome == outcome for pair in pairs)
        if before or after:
            yield _row(name, before, after, good, "{:,}".format, f"{after - before:+,}")
    old, new = _share(base), _share(head)
    if old is not None and new is not None:
        points = f"{new - old:+.{1 if abs(new - old) >= 0.1 else 2}f}%"
        yield _row("Delegated", old, new, 1, "{:.1f}%".format, points)
    if base.pte_bytes is not None and head.pte_bytes is not None:
        change = percent_change(base.pte_bytes, head.pte_bytes)
        yield _row("PTE size", base.pte_bytes, head.pte_bytes, -1, lambda n: size(int(n)), change)


def _is_gain_or_loss(pair: Pair) -> bool:
    """Whether the pair's outcomes can count in the totals."""
    before, after = (case and case.outcome for case in (pair.base, pair.head))
    kinds = {finding.kind for finding in pair.findings}
    if not kinds and (not (before and after) or "unmeasured" in (before, after)):
        return False  # one side never tried it
    if before == "failed" and after not in ("failed", "passed") and "fixed" not in kinds:
        return False  # a failure that is out of sight is not cured
    # Nor is it a pass to run only by leaving a delegate whose runtime is absent.
    moved = any(kind.startswith("delegation") for kind in kinds)
    return not (moved and {before, after} == {"lowered", "passed"})


def _row(
    name: str, before: float, after: float, good: int, show: Callable[[float], str], change: str
) -> tuple[str, str, str, str, str]:
    sign = " " if before == after else "+" if (after - before) * good > 0 else "-"
    return sign, name, show(before), show(after), change if before != after else ""


def _share(side: SideTotals) -> float | None:
    ops = (side.delegated_ops or 0) + (side.undelegated_ops or 0)
    return 100 * (side.delegated_ops or 0) / ops if ops else None
