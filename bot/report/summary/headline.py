"""The top of a report: the verdict in a line, and what was compared."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from bot.backends import all_backends
from bot.core.compare.facts.size import is_negligible
from bot.core.compare.outcomes.kinds import BROKEN_TRUNK
from bot.core.ids import DIRECT_FLOW, EXPORT_FLOW
from bot.core.report import Comparison, SideTotals, Verdict
from bot.core.run import DEFAULT_SUITES, Outcome
from bot.core.words import counted, in_full, listed, quote
from bot.report.summary.causes import Cause
from bot.report.summary.coverage import shortfall
from bot.report.summary.totals import fails_on_head

MOST_COUNTS = 3
ICONS = {"regressed": "❌", "inconclusive": "⚠️", "uncovered": "⚪", "changed": "✅", "clean": "✅"}
NOT_RUN: dict[Outcome, str] = {
    "lowered": "not run",
    "no_kernel": "with no portable kernel",
    "skipped": "skipped",
    "disabled": "disabled",
    "unmeasured": "not measured",
}


def _is_excused_failure(cause: Cause) -> bool:
    """Whether these cases fail without that counting as a regression."""
    return cause.kind.rows == "failures" and cause.severity == "changed"


def tone(comparison: Comparison, causes: Sequence[Cause]) -> Verdict:
    """Every view takes this verdict's icon and colour. A pass that is in doubt gets a warning."""
    report = comparison.report
    if report.verdict == "regressed":
        return "regressed"
    doubtful = any(_is_excused_failure(cause) and not cause.heading.folded for cause in causes)
    if report.verdict == "inconclusive" or doubtful or 2 * _dropped(comparison) > report.base.cases:
        return "inconclusive"
    if (
        report.unmeasured_backends
        or report.not_compiled
        or (report.coverage and not report.coverage.is_enough)
    ):
        return "uncovered"
    return report.verdict


def _dropped(comparison: Comparison) -> int:
    """How many of the base's cases the head no longer tries."""
    kinds = ("removed", "disabled", "not_reached")
    return sum(finding.kind in kinds for finding in comparison.report.findings)


def headline(comparison: Comparison, causes: Sequence[Cause]) -> str:
    report = comparison.report
    regressed = [cause for cause in causes if cause.is_regression]
    counts = [*_regression_counts(regressed), *by_noun(filter(_is_excused_failure, causes))]
    if report.verdict == "inconclusive":
        is_only_short = {gap.kind for gap in report.gaps} == {"cut_short"}
        counts.insert(0, "Unfinished, No Regressions So Far" if is_only_short else "Inconclusive")
    elif report.verdict == "uncovered" and report.not_compiled:
        counts = ["Not Covered, as its native code was not compiled", *by_noun(causes)]
    elif report.verdict == "uncovered" and report.coverage:
        counts = [shortfall(report.coverage), *by_noun(causes)]
    elif not regressed:
        changes = [cause for cause in causes if not _is_excused_failure(cause)]
        counts = [_all_clear(comparison, bool(counts)), *counts, *by_noun(changes)][:5]
        if report.verdict == "changed" and len(counts) == 1:
            changed = sum(f.severity == "changed" and not is_negligible(f) for f in report.findings)
            counts += [counted(changed, "Change")] if changed else []
        if report.coverage and not report.coverage.is_enough:
            counts.append(shortfall(report.coverage))
    words = f"Dr. PTE: {', '.join(counts)}"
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
    unrun = report.not_compiled or (report.coverage and not report.coverage.is_whole)
    unselected = any(pair.head is None and not pair.findings for pair in comparison.pairs)
    left_out = unselected or _dropped(comparison)
    # The search keeps only the models on which the sides differ.
    is_suite = comparison.head.origin == "suite" and not all(c.model for c in comparison.head.cases)
    if not (ran and is_suite) or partial or unrun or left_out or excused_failures:
        return "No Regressions"
    return "No New Failures" if report.head.failing else "No Failures"


def by_noun(causes: Iterable[Cause]) -> dict[str, list[Cause]]:
    """The causes that a headline counts together, under its words, such as "2 New Failures"."""
    groups: dict[str, list[Cause]] = defaultdict(list)
    for cause in causes:
        groups[cause.heading.noun].append(cause)
    return {
        counted(sum(cause.count for cause in group), *noun.split("|")): group
        for noun, group in groups.items()
        if noun
    }


def _regression_counts(regressed: Sequence[Cause]) -> list[str]:
    """Counts only the first few kinds by name, since more would fill a phone's screen."""
    groups = by_noun(regressed)
    if len(groups) <= MOST_COUNTS + 1:
        return list(groups)
    rest = sum(cause.count for group in list(groups.values())[MOST_COUNTS:] for cause in group)
    return [*list(groups)[:MOST_COUNTS], counted(rest, "Other Regression")]


def provenance(comparison: Comparison, pr_number: int | None) -> str:
    base, head = comparison.base, comparison.head
    base_name, head_name = map(quote, side_names(comparison))
    sides = f"Head {head_name or 'unnamed'} against base {base_name or 'unnamed'}"
    if base.commit and head.commit and not (base.label or head.label):
        sides = f"As of commit {head_name} with {'merge base' if pr_number else 'base'} {base_name}"
    pieces = [sides, _case_count(comparison)]
    if comparison.report.flows and head.origin != "files":
        pieces[-1] += f" on {listed(comparison.report.flows, 5)}"
    if head.selection.searched and not head.selection.paths:
        pieces.append("only the search")
    if head.selection.suites and not set(DEFAULT_SUITES) <= set(head.selection.suites):
        pieces.append(f"only {listed(head.selection.suites)}")
    if all(run.commit and run.environment.binaries_commit == run.commit for run in (base, head)):
        pieces.append("binaries from each side's own commit")
    elif head.origin == "suite":
        before, after = _binaries(comparison.report.base), _binaries(comparison.report.head)
        origin = after if before == after else f"{before} (base) and {after} (head)"
        pieces.append(f"binaries from {origin}")
    return " · ".join(pieces)


def _case_count(comparison: Comparison) -> str:
    """Counts the cases of both sides, as the page's list does. The totals count the failing."""
    head, pairs = comparison.head, comparison.pairs
    outcomes = Counter(pair.head and pair.head.outcome for pair in pairs if not fails_on_head(pair))
    if head.origin == "files":
        binaries = comparison.base.binaries.keys() | head.binaries.keys()
        words, unrun = counted(len(pairs) + len(binaries), "file"), []
        outcomes[None] += len(binaries) - len(head.binaries)
    else:
        words = counted(len(pairs), "case")
        # A test that lowers a model itself also runs it itself, if it wants to.
        heads = (pair.head for pair in pairs if pair.head and pair.head.flow == DIRECT_FLOW)
        outcomes["lowered"] -= sum(case.outcome == "lowered" for case in heads)
        unrun = [f"{outcomes[key]:,} {text}" for key, text in NOT_RUN.items() if outcomes[key]]
    unrun += [f"{outcomes[None]:,} only on the base"] if outcomes[None] else []
    return f"{words} ({', '.join(unrun)})" if unrun else words


def side_names(comparison: Comparison) -> list[str]:
    """A path keeps only as much of its end as tells the two sides apart."""
    runs = comparison.base, comparison.head
    paths = [[run.name] if run.origin == "suite" else run.name.split("/") for run in runs]
    old, new = paths
    depths = range(1, max(map(len, paths)) + 1)
    depth = next((each for each in depths if old[-each:] != new[-each:]), 1)
    names = ("/".join(path[-depth:]) for path in paths)
    return [name if len(name) <= 60 else f"{name[:29]}…{name[-30:]}" for name in names]


def _binaries(side: SideTotals) -> str:
    commits = side.environment.binaries_commit.split()
    return listed(commit[:7] for commit in commits) or "an unknown commit"


def limits(comparison: Comparison) -> Iterator[str]:
    """The tests, backends and flows that the verdict does not fully cover."""
    report = comparison.report
    yield from (each.sentence for each in report.not_compiled)
    selection = comparison.head.selection
    if keyword := quote(selection.keyword, 80):
        search = ", with no search" if {*DEFAULT_SUITES} <= {*selection.suites} else ""
        yield f"Narrowed to the tests that match {keyword}{search}"
    if report.unmeasured_backends:
        yield f"Not measured: {', '.join(map(_with_its_need, report.unmeasured_backends))}"
    if report.lowered_only and comparison.head.origin != "files":
        yield f"Lowered, not run: {in_full(report.lowered_only)}"


def _with_its_need(folder: str) -> str:
    sdk = next((each.sdk for each in all_backends() if each.folders[:1] == (folder,)), "")
    return f"{folder} (needs {sdk})" if sdk else folder[:40]
