"""What the comment and the terminal both say. Each escapes these sentences when it prints them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from bot.core.compare.catalogue import FACTS
from bot.core.compare.declarations import NO_HEADING, Heading
from bot.core.compare.facts.delegation import DELEGATION_GAINED
from bot.core.compare.facts.program import KERNELS_LINKED
from bot.core.compare.facts.size import steepest, where
from bot.core.compare.figures import byte_change, byte_totals
from bot.core.compare.outcomes.kinds import CHANGED_FAILURE, NEW_FAILURE
from bot.core.report import Comparison, Finding, Pair, Verdict
from bot.core.words import case_name, counted, in_full, quote, size
from bot.report.summary import headline
from bot.report.summary.causes import FEW_CASES, Cause, causes, qualifiers
from bot.report.summary.reproduce import commands, first_command, script_of
from bot.report.summary.sameness import sameness
from bot.report.summary.sections import LONGEST_LIST, MOST_ROWS, Row, Section, with_short_lists
from bot.report.summary.shipped import shipped_section
from bot.report.summary.totals import totals
from bot.report.summary.weights import weight_sections


@dataclass(frozen=True)
class Summary:
    tone: Verdict
    headline: str
    provenance: str
    limits: tuple[str, ...]
    sameness: str
    totals: tuple[str, ...]
    sections: tuple[Section, ...]
    notes: tuple[str, ...]

    @property
    def icon(self) -> str:
        return headline.ICONS[self.tone]


def _failure_rows(comparison: Comparison, group: Sequence[Cause]) -> Iterator[Row]:
    for cause in group:
        command = first_command(comparison, () if cause.heading.folded else cause.pairs)
        if script := script_of(comparison, cause):
            command = f"python {script}", "reproduce"
        yield Row((f"{cause.cases} - {cause.detail}",), len(cause.pairs), *command)


def _pointing(row: Row, comparison: Comparison, cause: Cause) -> Row:
    """Names the cause's script at the end of its row."""
    if not (script := script_of(comparison, cause)):
        return row
    return replace(row, cells=(*row.cells[:-1], f"{row.cells[-1]} · `{script}`"))


def _more_commands(comparison: Comparison, group: Sequence[Cause]) -> Iterator[Section]:
    """A row shows one command. This section holds the commands for the rest of its failures."""
    rest = [each for cause in group for each in islice(commands(comparison, cause.pairs), 1, None)]
    rows = tuple(
        Row((counted(len(pairs), "case"),), len(pairs), command, "reproduce")
        for command, pairs in rest[:MOST_ROWS]
    )
    if rows:
        count = sum(len(pairs) for _, pairs in rest)
        yield Section("REPRODUCE THE REST", "", rows, count, folded=True)


def _op_rows(comparison: Comparison, group: Sequence[Cause]) -> Iterator[Row]:
    for cause in group:
        cases = f"{len(cause.pairs):,}, such as " if len(cause.pairs) > 1 else ""
        cases += case_name(cause.pairs[0].id) + qualifiers(cause.findings)
        if stuck := sum(bool(finding.detail) for finding in cause.findings):
            cases += f"; {stuck:,} cannot run, for lack of a portable kernel"
        op, nodes = quote(cause.subject, 100), cause.findings[0].ops.get(cause.subject, 0)
        cases += f"; {nodes:,} nodes there" if nodes > 1 else ""
        yield _pointing(Row((op, cases, cause.detail or "not recorded"), 1), comparison, cause)


def _size_rows(comparison: Comparison, group: Sequence[Cause]) -> Iterator[Row]:
    def row(name: str, findings: Sequence[Finding], pair: Pair) -> Row:
        before, after = byte_totals(findings)
        figures = size(before), size(after), byte_change(before, after)
        return Row((name + qualifiers(findings), *figures, where(findings, pair)), len(findings))

    few = sum(len(cause.findings) for cause in group) <= FEW_CASES
    for cause in group:
        if few or len(cause.findings) == 1:
            for each, pair in zip(cause.findings, cause.pairs, strict=True):
                one = row(case_name(each.case), [each], pair)
                yield _pointing(one, comparison, replace(cause, findings=(each,)))
        else:
            most = case_name(cause.findings[0].case) + steepest(cause.findings)
            name = f"{cause.title} (sum of {len(cause.pairs):,}; most in {most})"
            yield _pointing(row(name, cause.findings, cause.pairs[0]), comparison, cause)


def _cause_rows(comparison: Comparison, group: Sequence[Cause]) -> Iterator[Row]:
    for cause in group:
        title = cause.kind.title
        # In a section of its own, the heading has said all that the title would.
        is_said = cause.heading.subtitle is not None and "{subject}" not in str(title)
        text = cause.qualified_title + (f" ({cause.examples})" if cause.examples else "")
        text = cause.cases if is_said and cause.has_cases else text
        yield _pointing(
            Row((f"{text}: {cause.detail}" if cause.detail else text,), len(cause.pairs)),
            comparison,
            cause,
        )


def _kernels_to_link(group: Sequence[Cause]) -> Iterator[Section]:
    """Lists each kernel once, however many models need it, in rows too short to be cut."""
    users: dict[str, list[str]] = defaultdict(list)
    for finding in (each for cause in group for each in cause.findings):
        for kernel in finding.ops:
            users[kernel].append(finding.case)
    kernels: dict[tuple[str, int], list[str]] = defaultdict(list)
    for kernel, cases in sorted(users.items()):
        kernels[cases[0], len(cases)].append(kernel)
    rows = []
    for (case, count), names in kernels.items():
        cases_words = case_name(case) + (f" and {count - 1:,} more" if count > 1 else "")
        for start in range(0, len(names), LONGEST_LIST):
            some = names[start : start + LONGEST_LIST]
            rows.append(Row((f"{in_full(some)}, for {cases_words}",), len(some)))
    if rows:
        subtitle = "to link, as these cases did not call them on the base"
        yield Section(
            "PORTABLE KERNELS", subtitle, tuple(rows[:MOST_ROWS]), len(users), folded=True
        )


ROWS = {"causes": _cause_rows, "failures": _failure_rows, "ops": _op_rows, "sizes": _size_rows}
COLUMNS = {
    "ops": ("Op", "Cases", "Partitioner's reason"),
    "sizes": ("Case", "Base", "PR", "Change", "Where"),
}


def summarize(comparison: Comparison, pr_number: int | None = None) -> Summary:
    """Follows Dr. CI's order: what the PR broke, what is in doubt, and then the rest, folded."""
    report, ranked = comparison.report, causes(comparison)
    groups: dict[Heading, list[Cause]] = defaultdict(list)
    for cause in ranked:
        groups[NO_HEADING if cause.heading.subtitle is None else cause.heading].append(cause)
    changes = [cause for cause in groups.pop(NO_HEADING, []) if cause.kind is not KERNELS_LINKED]
    regressions = [group for group in groups.values() if group[0].is_regression]
    others = [group for group in groups.values() if not group[0].is_regression]
    caveats = dict(report.caveats)

    sections = []
    for group in regressions:
        facts = [fact.name for fact in FACTS if fact.shown_with == group[0].kind.name]
        shown = tuple(caveats.pop(name) for name in facts if name in caveats)
        sections.append(replace(_section(comparison, group), caveats=shown))
    if report.gaps:
        rows = tuple(Row((gap.sentence,), 1) for gap in report.gaps[:MOST_ROWS])
        subtitle = "the PR could have broken this"
        sections.append(Section("NOT MEASURED", subtitle, rows, len(report.gaps)))
    for group in (group for group in others if not group[0].heading.folded):
        # What was broken already must not push the regressions off the screen.
        is_old_news = bool(regressions) and group[0].kind is CHANGED_FAILURE
        sections.append(replace(_section(comparison, group), folded=is_old_news))
    if changes:
        rows = tuple(islice(_cause_rows(comparison, changes), MOST_ROWS))
        title = "OTHER CHANGES" if sections else "CHANGES"
        count = sum(len(cause.pairs) for cause in changes)
        sections.append(Section(title, "", rows, count, folded=bool(sections)))
    sections += _kernels_to_link([cause for cause in ranked if cause.kind is KERNELS_LINKED])
    sections += (*weight_sections(comparison), *shipped_section(comparison))
    sections += (_section(comparison, group) for group in others if group[0].heading.folded)
    if report.coverage and (names := report.coverage.not_run):
        rows = tuple(Row((quote(name, 200),), 1) for name in names[:MOST_ROWS])
        subtitle = "changed code that no case ran"
        sections.append(Section("NOT RUN", subtitle, rows, len(names), folded=True))
    sections += _more_commands(comparison, groups[NEW_FAILURE.as_regression][:MOST_ROWS])
    return Summary(
        tone=headline.tone(comparison, ranked),
        headline=headline.headline(comparison, ranked),
        provenance=headline.provenance(comparison, pr_number),
        limits=tuple(map(with_short_lists, headline.limits(comparison))),
        sameness=sameness(comparison),
        totals=tuple(totals(comparison, pr_number)),
        sections=tuple(section.in_brief() for section in sections),
        notes=tuple(map(with_short_lists, (*caveats.values(), *report.notes))),
    )


def _section(comparison: Comparison, group: Sequence[Cause]) -> Section:
    kind, heading = group[0].kind, group[0].heading
    count = sum(cause.count for cause in group)
    is_gain = kind is DELEGATION_GAINED  # The op that the author did not mean can be the last.
    return Section(
        title=heading.section or counted(count, *heading.noun.split("|")).partition(" ")[2].upper(),
        subtitle=_subtitle(group),
        rows=tuple(islice(ROWS[kind.rows](comparison, group), MOST_ROWS)),
        count=count,
        columns=("Op", "Cases", "Dtype") if is_gain else COLUMNS.get(kind.rows, ()),
        is_whole=is_gain,
        folded=heading.folded,
    )


def _subtitle(group: Sequence[Cause]) -> str:
    """The heading's subtitle, made more specific when the same is true of every case."""
    kind, declared = group[0].kind, group[0].heading.subtitle or ""
    pairs = [pair for cause in group for pair in cause.pairs]
    if kind is NEW_FAILURE:
        if any(pair.head and not pair.base for pair in pairs):
            return ""
        passed = all(pair.base and pair.base.outcome == "passed" for pair in pairs)
        again = all(pair.head and "failed" in pair.head.reruns for pair in pairs)
        words = "passes on the base" if passed else declared
        return f"{words}, failed again on a rerun" if again else words
    cases = (case for pair in pairs for case in (pair.base, pair.head))
    is_loss = kind.rows == "ops" and kind is not DELEGATION_GAINED
    if is_loss and all(case and case.outcome == "passed" and case.pte for case in cases):
        return f"still passes, {declared}"
    return declared
