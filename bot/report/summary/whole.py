"""What a report says. Each renderer escapes these sentences when it prints them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from bot.core.compare.catalogue import FACTS
from bot.core.compare.declarations import NO_HEADING, Heading
from bot.core.compare.facts.delegation import DELEGATION_GAINED
from bot.core.compare.facts.program import KERNELS_LINKED
from bot.core.compare.facts.size import steepest, where
from bot.core.compare.figures import byte_change, byte_totals
from bot.core.compare.outcomes.kinds import CHANGED_FAILURE, NEW_FAILURE
from bot.core.report import Comparison
from bot.core.words import case_name, counted, in_full, quote, size
from bot.report.summary import headline
from bot.report.summary.causes import FEW_CASES, Cause, causes, qualifiers
from bot.report.summary.coverage import places_not_run
from bot.report.summary.models import model_behind
from bot.report.summary.reproduce import commands, first_command, script_of
from bot.report.summary.sameness import sameness
from bot.report.summary.sections import LONGEST_LIST, MOST_ROWS, Row, Section, with_short_lists
from bot.report.summary.shipped import shipped_section
from bot.report.summary.totals import totals
from bot.report.summary.weights import weight_sections


class Summary:
    """The comment, the terminal and the page share its top. The page has no sections or notes."""

    def __init__(self, comparison: Comparison, pr_number: int | None = None) -> None:
        self._comparison, self.causes = comparison, causes(comparison)
        self.tone = headline.tone(comparison, self.causes)
        self.icon = headline.ICONS[self.tone]
        self.headline = headline.headline(comparison, self.causes)
        self.provenance = headline.provenance(comparison, pr_number)
        self.limits = list(map(with_short_lists, headline.limits(comparison)))
        self.sameness = sameness(comparison)
        self.totals = totals(comparison, pr_number)

    @cached_property
    def sections(self) -> list[Section]:
        return [each.in_brief() for each in _sections(self._comparison, self.causes) if each.rows]

    @property
    def notes(self) -> list[str]:
        report = self._comparison.report
        shown = {caveat for section in self.sections for caveat in section.caveats}
        notes = map(with_short_lists, (*report.caveats.values(), *report.notes))
        return [note for note in notes if note not in shown]


def _failure_rows(comparison: Comparison, group: Sequence[Cause]) -> Iterator[Row]:
    for cause in group:
        command = first_command(comparison, () if cause.heading.folded else cause.pairs)
        if script := script_of(comparison, cause):
            command = f"python {script}", "reproduce"
        yield Row(
            (f"{cause.cases} - {cause.detail}",), len(cause.pairs), *command, model_behind(cause)
        )


def _row(comparison: Comparison, cause: Cause, *cells: str) -> Row:
    """The last cell also names the cause's script."""
    script = script_of(comparison, cause)
    return Row(
        (*cells[:-1], cells[-1] + (f" · `{script}`" if script else "")),
        cause.count,
        model=model_behind(cause),
    )


def _more_commands(comparison: Comparison, group: Sequence[Cause]) -> Section:
    """A row shows one command. This section holds the commands for the rest of its failures."""
    rest = (each for cause in group for each in islice(commands(comparison, cause.pairs), 1, None))
    rows = [Row((counted(len(ran), "case"),), len(ran), line, "reproduce") for line, ran in rest]
    return Section("REPRODUCE THE REST", "", rows, folded=True)


def _op_rows(comparison: Comparison, group: Sequence[Cause]) -> Iterator[Row]:
    for cause in group:
        cases = f"{len(cause.pairs):,}, such as " if len(cause.pairs) > 1 else ""
        cases += case_name(cause.pairs[0].id) + qualifiers(cause.findings)
        if stuck := sum(bool(finding.detail) for finding in cause.findings):
            cases += f"; {stuck:,} cannot run, for lack of a portable kernel"
        op, nodes = quote(cause.subject, 100), cause.findings[0].ops.get(cause.subject, 0)
        cases += f"; {nodes:,} nodes there" if nodes > 1 else ""
        yield _row(comparison, cause, op, cases, cause.detail or "not recorded")


def _size_rows(comparison: Comparison, group: Sequence[Cause]) -> Iterator[Row]:
    def row(name: str, cause: Cause) -> Row:
        before, after = byte_totals(findings := cause.findings)
        figures = size(before), size(after), byte_change(before, after)
        parts = where(findings, cause.pairs[0])
        return _row(comparison, cause, name + qualifiers(findings), *figures, parts)

    few = sum(cause.count for cause in group) <= FEW_CASES
    for cause in group:
        if few or cause.count == 1:
            for each, pair in zip(cause.findings, cause.pairs, strict=True):
                yield row(case_name(each.case), replace(cause, findings=(each,), pairs=(pair,)))
        else:
            most = case_name(cause.findings[0].case) + steepest(cause.findings)
            yield row(f"{cause.title} (sum of {cause.count:,}; most in {most})", cause)


def _cause_rows(comparison: Comparison, group: Sequence[Cause]) -> Iterator[Row]:
    for cause in group:
        title = cause.kind.title
        # In a section of its own, the heading has said all that the title would.
        is_said = cause.heading.subtitle is not None and "{subject}" not in str(title)
        text = cause.qualified_title + (f" ({cause.examples})" if cause.examples else "")
        text = cause.cases if is_said and cause.has_cases else text
        yield _row(comparison, cause, f"{text}: {cause.detail}" if cause.detail else text)


def _kernels_to_link(group: Sequence[Cause]) -> Section:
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
    subtitle = "to link, as these cases did not call them on the base"
    return Section("PORTABLE KERNELS", subtitle, rows, folded=True)


ROWS = {"causes": _cause_rows, "failures": _failure_rows, "ops": _op_rows, "sizes": _size_rows}
COLUMNS = {
    "ops": ("Op", "Cases", "Partitioner's reason"),
    "sizes": ("Case", "Base", "PR", "Change", "Where"),
}


def _sections(comparison: Comparison, ranked: Sequence[Cause]) -> list[Section]:
    """Follows Dr. CI's order: what the PR broke, what is in doubt, and then the rest, folded."""
    report = comparison.report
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
        shown = tuple(with_short_lists(caveats.pop(name)) for name in facts if name in caveats)
        sections.append(replace(_section(comparison, group), caveats=shown))
    if report.gaps:
        gaps = [Row((gap.sentence,)) for gap in report.gaps]
        sections.append(Section("NOT MEASURED", "the PR could have broken this", gaps))
    for group in (group for group in others if not group[0].heading.folded):
        # What was broken already must not push the regressions off the screen.
        is_old_news = bool(regressions) and group[0].kind is CHANGED_FAILURE
        sections.append(replace(_section(comparison, group), folded=is_old_news))
    rows = tuple(islice(_cause_rows(comparison, changes), MOST_ROWS))
    title, count = "OTHER CHANGES" if sections else "CHANGES", sum(each.count for each in changes)
    sections.append(Section(title, "", rows, count, folded=bool(sections)))
    sections.append(_kernels_to_link([cause for cause in ranked if cause.kind is KERNELS_LINKED]))
    sections += (*weight_sections(comparison), *shipped_section(comparison))
    sections += (_section(comparison, group) for group in others if group[0].heading.folded)
    if report.coverage and (names := places_not_run(report.coverage)):
        rows = tuple(Row((name,), 1) for name in names[:MOST_ROWS])
        subtitle = "changed code that no case ran"
        is_folded = report.coverage.is_enough or bool(regressions)
        sections.append(Section("NOT RUN", subtitle, rows, len(names), folded=is_folded))
    sections.append(_more_commands(comparison, groups[NEW_FAILURE.as_regression][:MOST_ROWS]))
    return sections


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
