"""What the comment and the terminal both say. Its sentences go through `text.spans`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from bot.core.report import Comparison, Finding, Kind, Pair
from bot.core.run import Fact
from bot.core.words import counted, listed
from bot.report import headline, wording
from bot.report.causes import Cause, causes
from bot.report.reproduce import commands
from bot.report.escaping import quote
from bot.core.units import size

MOST_ROWS = 25
FEW_CASES = 3  # up to this many get a row each
FACT_SECTIONS: dict[Fact, Kind] = {
    "delegation": "delegation_lost",
    "reasons": "delegation_lost",
    "parts": "size_grew",
    "kernels": "kernels_grew",
    "accuracy": "accuracy_lost",
}


@dataclass(frozen=True)
class Row:
    cells: tuple[str, ...]
    count: int  # of findings; in the table of lost delegation, of ops
    command: str = ""
    command_label: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    subtitle: str
    rows: tuple[Row, ...]
    count: int  # of findings, in these rows or not
    columns: tuple[str, ...] = ()  # none: a list
    folded: bool = False
    caveats: tuple[str, ...] = ()

    def left_out(self, shown: int) -> int:
        return self.count - sum(row.count for row in self.rows[:shown])


@dataclass(frozen=True)
class Summary:
    icon: str
    headline: str
    provenance: str
    limits: tuple[str, ...]
    totals: tuple[str, ...]
    sections: tuple[Section, ...]
    notes: tuple[str, ...]


Rows = Callable[[Comparison, Sequence[Cause]], Iterator[Row]]


def _qualifiers(findings: Sequence[Finding]) -> str:
    """The methods concerned, and whether the PR changed the model."""
    methods = sorted({m for f in findings if f.kind != "signature_changed" for m in f.methods})
    words = f" in {listed(methods)}" if methods else ""
    changed = sum(finding.model_changed for finding in findings)
    if changed == len(findings):
        return f"{words} (model changed)"
    return f"{words} (model changed in {changed:,})" if changed else words


def _failure_rows(comparison: Comparison, group: Sequence[Cause]) -> Iterator[Row]:
    for cause in group:
        count = len(cause.pairs)
        names = wording.case_names(cause.pairs, count if count <= FEW_CASES else 2)
        text = names if count <= FEW_CASES else f"{counted(count, 'case')} ({names})"
        text += _qualifiers(cause.findings)
        to_run = () if cause.kind in BACKGROUND else cause.pairs
        command, covered = next(commands(comparison, to_run), ("", []))
        label = "reproduce" if len(covered) == count else f"reproduce {len(covered):,} of them"
        yield Row((f"{text} - {cause.detail}",), count, command, label)


def _more_commands(comparison: Comparison, group: Sequence[Cause]) -> Iterator[Section]:
    """For the failures that share a row, and that its one command does not cover."""
    rest = [each for cause in group for each in islice(commands(comparison, cause.pairs), 1, None)]
    rows = tuple(
        Row((counted(len(pairs), "case"),), len(pairs), command, "reproduce")
        for command, pairs in rest[:MOST_ROWS]
    )
    if rows:
        count = sum(len(pairs) for _, pairs in rest)
        yield Section("REPRODUCE THE REST", "", rows, count, folded=True)


def _delegation_rows(comparison: Comparison, group: Sequence[Cause]) -> Iterator[Row]:
    for cause in group:
        cases = f"{len(cause.pairs):,}, such as " * (len(cause.pairs) > 1)
        cases += wording.case_name(cause.pairs[0].id) + _qualifiers(cause.findings)
        if stuck := sum(bool(finding.detail) for finding in cause.findings):
            cases += f"; {stuck:,} cannot run, for lack of a portable kernel"
        yield Row((quote(cause.subject, 100), cases, cause.detail), 1)


def _size_rows(comparison: Comparison, group: Sequence[Cause]) -> Iterator[Row]:
    def row(name: str, findings: Sequence[Finding]) -> Row:
        before, after = wording.byte_totals(findings)
        figures = size(before), size(after), wording.byte_change(before, after)
        return Row((name + _qualifiers(findings), *figures, wording.where(findings)), len(findings))

    few = sum(len(cause.findings) for cause in group) <= FEW_CASES
    for cause in group:
        if few or len(cause.findings) == 1:
            yield from (row(wording.case_name(each.case), [each]) for each in cause.findings)
        else:
            most = wording.case_name(cause.findings[0].case)
            yield row(
                f"{cause.title} (sum of {len(cause.pairs):,}; most in {most})", cause.findings
            )


def _cause_rows(comparison: Comparison, group: Sequence[Cause]) -> Iterator[Row]:
    for cause in group:
        text = cause.title + _qualifiers(cause.findings)
        if cause.pairs[0].base or cause.pairs[0].head:
            most = len(cause.pairs) if len(cause.pairs) <= FEW_CASES else 1
            text += f" ({wording.case_names(cause.pairs, most)})"
        yield Row((f"{text}: {cause.detail}" if cause.detail else text,), len(cause.pairs))


@dataclass(frozen=True)
class Layout:
    title: str
    subtitle: str
    rows: Rows = _cause_rows
    columns: tuple[str, ...] = ()
    folded: bool = False


# Dr. CI's order: what the PR broke, what is in doubt, and then, folded, the rest.
REGRESSIONS: dict[Kind, Layout] = {
    "new_failure": Layout("NEW FAILURE", "did not fail on the base", _failure_rows),
    "newly_skipped": Layout("NEWLY SKIPPED", "the runner now gives up", _failure_rows),
    "changed_failure": Layout("WORSE FAILURE", "failed later on the base", _failure_rows),
    "removed": Layout("VANISHED", "no edit to their test files explains it"),
    "disabled": Layout("NO LONGER RUN", "no edit to their test files explains it"),
    "signature_changed": Layout("SIGNATURE", "an app that used the base's file must change"),
    "delegation_lost": Layout(
        "LOST DELEGATION",
        "now on portable kernels",
        _delegation_rows,
        ("Op", "Cases", "Partitioner's reason"),
    ),
    "accuracy_lost": Layout("ACCURACY", "still passes, with less signal to noise"),
    "over_budget": Layout("OVER BUDGET", ""),
    "size_grew": Layout("PTE SIZE", "", _size_rows, ("Case", "Base", "PR", "Change", "Where")),
    "kernels_grew": Layout("KERNELS", "more work for the same model"),
    "memory_grew": Layout("PLANNED MEMORY", ""),
}
DOUBTS: dict[Kind, Layout] = {
    "added": Layout("FAILING NEW CASE", "the base has no such case", _failure_rows),
    "unmatched_failure": Layout("UNMATCHED FAILURE", "no result on the base", _failure_rows),
    "changed_failure": Layout(
        "CHANGED FAILURE", "broken on the base in another way", _failure_rows
    ),
}
BACKGROUND: dict[Kind, Layout] = {
    "fixed": Layout("FIXED", "", folded=True),
    "flaky": Layout("FLAKY", "", _failure_rows, folded=True),
    "broken_trunk": Layout("BROKEN TRUNK", "fails alike on the base", _failure_rows, folded=True),
}


def summarize(comparison: Comparison, pr_number: int | None = None) -> Summary:
    report = comparison.report
    ranked = causes(comparison)
    regressions: dict[Kind, list[Cause]] = defaultdict(list)
    groups: dict[Kind | None, list[Cause]] = defaultdict(list)
    for cause in ranked:
        if cause.is_regression:
            regressions[cause.kind].append(cause)
        else:
            groups[cause.kind if _has_own_section(cause) else None].append(cause)
    caveats = dict(report.caveats)

    def sections(layouts: dict[Kind, Layout]) -> Iterator[Section]:
        for kind, layout in layouts.items():
            if group := (regressions if layouts is REGRESSIONS else groups)[kind]:
                facts = [fact for fact in caveats if FACT_SECTIONS.get(fact) == kind]
                yield _section(comparison, layout, group, tuple(map(caveats.pop, facts)))

    found = [*sections(REGRESSIONS)]
    doubts = dict(DOUBTS)
    if found:  # what was broken already must not push the regressions off the screen
        doubts["changed_failure"] = replace(DOUBTS["changed_failure"], folded=True)
    if report.gaps:
        rows = tuple(Row((gap.sentence,), 1) for gap in report.gaps[:MOST_ROWS])
        found.append(
            Section("NOT MEASURED", "the PR could have broken this", rows, len(report.gaps))
        )
    found += sections(doubts)
    if groups[None]:
        layout = Layout("OTHER CHANGES" if found else "CHANGES", "", folded=bool(found))
        found.append(_section(comparison, layout, groups[None], ()))
    found += sections(BACKGROUND)
    found += _more_commands(comparison, regressions["new_failure"][:MOST_ROWS])
    return Summary(
        icon=headline.icon(comparison, ranked),
        headline=headline.headline(comparison, ranked),
        provenance=headline.provenance(comparison, pr_number),
        limits=tuple(headline.limits(comparison)),
        totals=tuple(headline.totals(comparison, pr_number)),
        sections=tuple(found),
        notes=(*caveats.values(), *report.notes),
    )


def _has_own_section(cause: Cause) -> bool:
    if cause.kind == "added":
        return cause.failing
    return cause.kind in DOUBTS or cause.kind in BACKGROUND


def _section(
    comparison: Comparison, layout: Layout, group: Sequence[Cause], caveats: tuple[str, ...]
) -> Section:
    pairs = [pair for cause in group for pair in cause.pairs]
    count = len(group if layout.rows is _delegation_rows else pairs)
    plural = "S" * (count > 1 and layout.title.endswith(("FAILURE", "CASE")))
    return Section(
        title=layout.title + plural,
        subtitle=_subtitle(layout, pairs),
        rows=tuple(islice(layout.rows(comparison, group), MOST_ROWS)),
        count=count,
        columns=layout.columns,
        folded=layout.folded,
        caveats=caveats,
    )


def _subtitle(layout: Layout, pairs: Sequence[Pair]) -> str:
    """Claims only what holds for every case."""
    if layout is REGRESSIONS["new_failure"]:
        if any(pair.head and not pair.base for pair in pairs):
            return ""
        passed = all(pair.base and pair.base.outcome == "passed" for pair in pairs)
        again = all(pair.head and "failed" in pair.head.reruns for pair in pairs)
        words = "passes on the base" if passed else layout.subtitle
        return f"{words}, failed again on a rerun" if again else words
    if layout is REGRESSIONS["delegation_lost"] and all(
        case and case.outcome == "passed" and case.pte
        for pair in pairs
        for case in (pair.base, pair.head)
    ):
        return f"still passes, {layout.subtitle}"
    return layout.subtitle
