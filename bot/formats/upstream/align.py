"""Brings two Runs to the same names, where one comes from upstream's reports.

A CSV report names no file and has no row for a declared skip, a JSON report's paths depend on
pytest's rootdir, and a spreadsheet can change the case of any cell.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from bot.core.ids import TestId
from bot.core.record import Counts
from bot.core.run import Case, Gap, Run
from bot.formats.upstream.reorder import pair_rows


def align(base: Run, head: Run) -> tuple[Run, Run]:
    if "upstream" not in (base.origin, head.origin):
        return base, head
    names = _common_names(base, head)
    spellings = _spellings((*base.cases, *head.cases))
    before, after = pair_rows(_renamed(base, names, spellings), _renamed(head, names, spellings))
    base_skips, head_skips = _lists_skips(base), _lists_skips(head)
    return _reconciled(before, after, head_skips), _reconciled(after, before, base_skips)


def _lists_skips(run: Run) -> bool:
    return any(case.test_id.name or case.outcome == "disabled" for case in run.cases)


def _common_names(base: Run, head: Run) -> dict[str, str]:
    """Where the sides name one test differently, maps the shorter name to the longer."""
    tests = [{case.test for case in run.cases} for run in (base, head)]
    sides: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side in (0, 1):
        for test in tests[side] - tests[1 - side]:
            sides[TestId.parse(test.lower()).short][side].append(test)
    names = {}
    for before, after in sides.values():
        if len(before) == len(after) == 1:
            short, full = sorted((*before, *after), key=lambda test: (len(test), test))
            if full.lower().endswith(short.lower()):
                names[short] = full
    return names


def _spellings(cases: Iterable[Case]) -> dict[str, str]:
    """Picks one spelling for each op and error: mixed case if seen, or else lower case."""
    texts = {
        text
        for case in cases
        for text in (case.error, *(case.delegated or ()), *(case.undelegated or ()))
    }
    ranked = sorted(texts, key=lambda text: (not text.isupper(), not text.islower(), text))
    return {text.lower(): text for text in ranked}


def _renamed(run: Run, names: Mapping[str, str], spellings: Mapping[str, str]) -> Run:
    def spelled(ops: Counts | None) -> Counts | None:
        return ops and {spellings[op.lower()]: count for op, count in ops.items()}

    cases = (
        replace(
            case,
            test=names.get(case.test, case.test),
            error=spellings[case.error.lower()],
            delegated=spelled(case.delegated),
            undelegated=spelled(case.undelegated),
        )
        for case in run.cases
    )
    return replace(run, cases=tuple(cases))


def _reconciled(run: Run, other: Run, other_lists_skips: bool) -> Run:
    """Drops from `run`, or fills in from `other`, what one of the two formats cannot record."""
    theirs = {(case.test, case.index): case for case in other.cases}
    cases: Iterable[Case] = run.cases
    if not other_lists_skips:
        cases = [c for c in cases if c.outcome != "disabled" or (c.test, c.index) in theirs]
    if run.origin != "upstream":
        return replace(run, cases=tuple(cases), gaps=(*run.gaps, *_unknown_selection(run, other)))
    settle = _as_measured if other.origin == "suite" else _same_error
    cases = [settle(case, theirs.get((case.test, case.index))) for case in cases]
    # A flow that built no PTE never tried its runtime.
    tried = {case.flow for case in run.cases if case.pte}
    untried = (run.flows.keys() - tried) & other.flows.keys()
    flows = {n: other.flows[n] for n in untried if other.flows[n].state == "lowered_only"}
    return replace(run, cases=tuple(cases), flows=run.flows | flows)


def _unknown_selection(run: Run, report: Run) -> Iterator[Gap]:
    if {case.test for case in report.cases} - {case.test for case in run.cases}:
        why = "Upstream's report has tests that the Run lacks, and does not say what it selected."
        yield Gap("other_selection", why)


def _same_error(case: Case, other: Case | None) -> Case:
    """Upstream drops an error's type and its middle, and its early reports hold no error."""
    if other and case.stage and case.stage == other.stage and len(case.error) < len(other.error):
        ends = case.error.split("...", 1)
        return replace(case, error=other.error) if all(e in other.error for e in ends) else case
    return case


def _as_measured(case: Case, measured: Case | None) -> Case:
    if not measured:
        return case
    # Upstream records the outermost exception and drpte its cause, so only stages compare.
    if case.stage and case.stage == measured.stage:
        return replace(case, error=measured.error)
    # Upstream says Pass or Skip without serializing, where drpte goes on to run the case.
    unrun = case.outcome == "no_kernel" or (case.outcome == "passed" and not measured.delegated)
    if case.pte or not unrun:
        return case
    if measured.outcome == "no_kernel":
        return replace(case, outcome="no_kernel")
    if measured.outcome == "failed" and measured.stage in ("serialize", "run", "compare"):
        return replace(case, outcome="unmeasured")
    return case
