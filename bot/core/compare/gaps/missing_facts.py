"""A fact that the head lost is a gap. One that is missing in any other way is a caveat."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from bot.core.attempts import can_pass
from bot.core.compare.catalogue import FACTS
from bot.core.compare.declarations import Fact
from bot.core.compare.figures import some
from bot.core.compare.gaps.native_changes import changed_sources
from bot.core.ids import EXPORT_FLOW
from bot.core.report import Pair
from bot.core.run import Case, FactName, Gap, Run
from bot.core.words import counted, in_full, named


def fact_gaps(base: Run, head: Run, pairs: Iterable[Pair]) -> Iterator[Gap]:
    if "upstream" in (base.origin, head.origin):
        return
    lost: dict[Fact, list[Case]] = defaultdict(list)
    for fact, old, new in _comparable(pairs):
        if fact.is_recorded(old) and fact.is_missing(new, old):
            lost[fact].append(new)
    for fact, cases in lost.items():
        if fact.gap:
            where = f"only the base has {fact.words}{_because(fact, cases)}"
            yield Gap(fact.gap, f"For {some(cases)}, {where}.")


def find_caveats(base: Run, head: Run, pairs: Iterable[Pair]) -> dict[FactName, str]:
    lacking = defaultdict(list)
    for fact, old, new in _comparable(pairs) if base.origin == head.origin == "suite" else ():
        for case, other in ((new, old), (old, new)):
            if fact.name in case.unavailable or fact.is_missing(case, other):
                lacking[fact].append(case)
                break
    caveats: dict[FactName, str] = {}
    for fact in FACTS:
        sentences = []
        if cases := lacking[fact]:
            count = counted(len(cases), "case")
            files = [case.test for case in cases if case.flow == EXPORT_FLOW]
            where = in_full(files) if len(files) == len(cases) else count
            sentences.append(f"Not measured in {where}: {fact.words}{_because(fact, cases)}.")
        if fact.name in changed_sources(base, head).suppliers:
            sentences.append(f"The code that reports {fact.words} differs between the two sides.")
        if sentences:
            caveats[fact.name] = " ".join(sentences)
    return caveats


def _comparable(pairs: Iterable[Pair]) -> Iterator[tuple[Fact, Case, Case]]:
    for pair in pairs:
        old, new = pair.base, pair.head
        if old and new and old.pte and new.pte:
            has_run = can_pass(old) and can_pass(new)
            yield from ((fact, old, new) for fact in FACTS if has_run or not fact.needs_a_run)


def _because(fact: Fact, cases: list[Case]) -> str:
    reason = next((why for case in cases if (why := case.unavailable.get(fact.name))), "")
    return f" ({named(reason)})" if reason else ""
