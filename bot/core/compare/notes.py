"""What a reader should know about the facts, short of a Gap."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from bot.core.compare.shifts import delegates
from bot.core.compare.gaps import some
from bot.core.compare.facts.kernels import kernels_inside
from bot.core.compare.pairing import Pairing
from bot.core.report import Pair
from bot.core.run import Case, Fact, Run
from bot.core.words import counted, listed, named

FACT_NAMES: dict[Fact, str] = {
    "delegation": "delegated ops",
    "reasons": "the partitioner's reasons",
    "parts": "the parts of a PTE",
    "kernels": "kernels inside delegates",
    "handles": "debug handles",
    "accuracy": "accuracy",
}


def find_caveats(base: Run, head: Run, pairs: Iterable[Pair]) -> dict[Fact, str]:
    lacking: dict[Fact, list[Case]] = defaultdict(list)
    if base.origin == head.origin == "suite":
        for pair in pairs:
            if pair.base and pair.head:
                for fact, case in _lacking(pair.base, pair.head).items():
                    lacking[fact].append(case)
    caveats: dict[Fact, str] = {}
    for fact, name in FACT_NAMES.items():
        sentences = []
        if cases := lacking[fact]:
            reason = next((why for case in cases if (why := case.unavailable.get(fact))), "")
            because = f" ({named(reason)})" if reason else ""
            sentences.append(f"Not measured in {counted(len(cases), 'case')}: {name}{because}.")
        if _supplier_changed(base, head, fact):
            sentences.append(f"The code that reports {name} differs between the two sides.")
        if sentences:
            caveats[fact] = " ".join(sentences)
    return caveats


def _supplier_changed(base: Run, head: Run, fact: Fact) -> bool:
    if not (base.sources and head.sources):
        return False
    return base.sources.suppliers.get(fact) != head.sources.suppliers.get(fact)


def _lacking(base: Case, head: Case) -> dict[Fact, Case]:
    """Each fact that could not be compared, with the side that lacks it."""
    lacking: dict[Fact, Case] = {}
    if not (base.pte and head.pte):
        return lacking
    ran = base.outcome == head.outcome == "passed"
    for case, pte, other in ((base, base.pte, head), (head, head.pte, base)):
        unread = pte.planned_memory is None or pte.kernel_calls is None
        if pte.parts is None or (unread and not case.test.endswith(".ptd")):
            lacking["parts"] = case
        if ran and kernels_inside(case) is None and delegates(case):
            lacking["kernels"] = case
        if ran and case.snr_db is None and other.snr_db is not None:
            lacking["accuracy"] = case
        for fact in case.unavailable:
            if ran or fact not in ("kernels", "accuracy"):
                lacking[fact] = case
    return lacking


def find_notes(base: Run, head: Run, pairing: Pairing) -> Iterator[str]:
    yield from dict.fromkeys((*base.notes, *head.notes))
    origins = {base.origin, head.origin}
    if "upstream" in origins:
        yield (
            "Upstream's reports are unseeded, so they cannot prove a failure new. They count an op "
            "that a pass removed as delegated, and neither size nor run a case that delegates none."
        )
    if "files" in origins:
        yield "Files were read, not run: failures and kernels inside delegates were not measured."
    for package in ("torch", "executorch"):
        before, after = (getattr(run.environment, package) for run in (base, head))
        if before and after and before != after:
            yield f"The sides differ in {package}: {named(before)} → {named(after)}."
    if origins == {"suite"} and base.probe != head.probe:
        yield "Two versions of drpte measured the sides, which can itself cause differences."
    if cases := pairing.base_only["unselected"]:
        yield f"The head's selection leaves out {some(cases)}, which the base has."
    for side, run in (("Base", base), ("Head", head)):
        if run.reused:
            yield f"{side} reused: {run.reused}"
    if cases := pairing.already_over_budget:
        yield f"Over budget on the base already, and no larger: {some(cases)}."
    if pairing.unused_budgets:
        yield f"No case matches the budget for {listed(sorted(pairing.unused_budgets), 5)}."
