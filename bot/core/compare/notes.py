"""The sentences that qualify a verdict without changing it."""

from collections.abc import Iterator

from bot.core.compare.figures import some
from bot.core.compare.outcomes.unit_tests import note_on_new_tests
from bot.core.compare.pairing import Pairing
from bot.core.compare.precisions import has_no_float_reference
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
    old, new = _versions(base), _versions(head)
    for package, before in old.items():
        after = new.get(package)
        if before and after and before != after:
            name = package if package in ("torch", "executorch") else named(package)
            yield f"The sides differ in {name}: {named(before)} → {named(after)}."
    if origins == {"suite"} and base.probe != head.probe:
        yield "Two versions of drpte measured the sides, which can itself cause differences."
    if cases := pairing.base_only["unselected"]:
        yield f"The head's selection leaves out {some(cases)}, which the base has."
    for side, run in (("Base", base), ("Head", head)):
        if run.reused:
            share = f" {run.reused_cases:,} of {counted(len(run.cases), 'case')}"
            yield f"{side} reused{share if run.reused_cases else ''}: {run.reused}"
    changed = (pair.head for pair in pairing.pairs if pair.head and pair.findings)
    if cases := list(filter(has_no_float_reference, changed)):
        yield (
            f"The accuracy of {_names(cases)} is against the quantized model as exported, since "
            "drpte saw no float one. It leaves out what quantizing cost."
        )
    tables = pairing.size_budgets, pairing.memory_budgets, pairing.peak_budgets
    if cases := [case for table in tables for case in table.already_over]:
        yield f"Over budget on the base already, and no larger: {_names(cases)}."
    if unused := sorted(pattern for table in tables for pattern in table.unused):
        yield f"No case matches the budget for {in_full(unused)}."
    if cases := pairing.loading.already_refused:
        yield f"The app cannot load these on the base either: {_names(cases)}."


def _names(cases: list[Case]) -> str:
    return in_full(dict.fromkeys(case.test_id.short for case in cases))


def _versions(run: Run) -> dict[str, str]:
    """A build puts its commit in its version, and the report names the commits already."""
    environment, pins = run.environment, (run.sources and run.sources.pins) or ()
    versions = {"torch": environment.torch, "executorch": environment.executorch}
    versions |= {pin.name: pin.ran for pin in pins if pin.name and pin.name not in versions}
    commit = f"+{environment.binaries_commit[:7]}"
    return {name: version.removesuffix(commit) for name, version in versions.items()}
