"""The sentences that qualify a verdict without changing it."""

from collections.abc import Iterator

from bot.core.compare.figures import some
from bot.core.compare.outcomes.unit_tests import note_on_new_tests
from bot.core.compare.pairing import Pairing
from bot.core.run import Case, Run
from bot.core.words import counted, in_full, named


def find_notes(base: Run, head: Run, pairing: Pairing) -> Iterator[str]:
    yield from note_on_new_tests(head)
    yield from dict.fromkeys((*base.notes, *head.notes))
    origins = {base.origin, head.origin}
    if "upstream" in origins:
        yield (
            "Upstream's reports are unseeded, so they cannot prove a failure new. They count an op "
            "that a pass removed as delegated, and neither size nor run a case that delegates none."
        )
    if base.origin == "upstream" and (cases := pairing.head_only["absent"]):
        yield f"Not compared: {some(cases)}. The base's report lacks them, as new or filtered out."
    if "files" in origins:
        yield "Files were read, not run: failures and kernels inside delegates were not measured."
    for package in ("torch", "executorch"):
        before, after = (_version(run, package) for run in (base, head))
        if before and after and before != after:
            yield f"The sides differ in {package}: {named(before)} → {named(after)}."
    if origins == {"suite"} and base.probe != head.probe:
        yield "Two versions of drpte measured the sides, which can itself cause differences."
    if cases := pairing.base_only["unselected"]:
        yield f"The head's selection leaves out {some(cases)}, which the base has."
    for side, run in (("Base", base), ("Head", head)):
        if run.reused:
            share = f" {run.reused_cases:,} of {counted(len(run.cases), 'case')}"
            yield f"{side} reused{share if run.reused_cases else ''}: {run.reused}"
    tables = pairing.size_budgets, pairing.memory_budgets
    if cases := [case for table in tables for case in table.already_over]:
        yield f"Over budget on the base already, and no larger: {_names(cases)}."
    if unused := sorted(pattern for table in tables for pattern in table.unused):
        yield f"No case matches the budget for {in_full(unused)}."
    if cases := pairing.loading.already_refused:
        yield f"The app cannot load these on the base either: {_names(cases)}."


def _names(cases: list[Case]) -> str:
    return in_full(dict.fromkeys(case.test_id.short for case in cases))


def _version(run: Run, package: str) -> str:
    """A build puts its commit in its version, and the report names the commits already."""
    version: str = getattr(run.environment, package)
    return version.removesuffix(f"+{run.environment.binaries_commit[:7]}")
