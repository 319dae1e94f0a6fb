"""What the PR could have broken and the two Runs do not show."""

from collections import Counter
from collections.abc import Iterable, Iterator

from bot.core.attempts import BROKEN, SERIALIZED
from bot.core.compare.figures import some
from bot.core.compare.gaps.missing_access import access_gaps
from bot.core.compare.gaps.missing_facts import fact_gaps
from bot.core.compare.gaps.moved_pins import pin_gaps
from bot.core.compare.matching.absences import flow_names, idle_flows, is_lone_shard
from bot.core.compare.matching.shifts import delegates
from bot.core.compare.outcomes.unit_tests import is_unit_test
from bot.core.compare.pairing import Pairing
from bot.core.ids import DIRECT_FLOW
from bot.core.report import Pair
from bot.core.run import Case, Flow, Gap, Run
from bot.core.words import counted, named

OTHER_INTERFACE = "OtherInterface: "  # the exception that the suite `llm` raises


def find_gaps(base: Run, head: Run, pairing: Pairing) -> tuple[Gap, ...]:
    pairs = tuple(pair for pair in pairing.pairs if not pair.is_generated)
    gaps = [*head.gaps, *base.gaps, *_run_gaps(base, head), *_flow_gaps(base, head)]
    gaps += access_gaps(head, pairs)
    # A run that was cut short has said already that it lacks results.
    gaps += [] if any(g.kind == "cut_short" for g in head.gaps) else _absent(base, head, pairing)
    gaps += _nothing_to_judge(base, head, pairs)
    # A unit test is judged by its own assertions, and need not lower anything.
    pairs = tuple(pair for pair in pairs if pair.head and not is_unit_test(pair.head, head))
    gaps += [*_missing_facts(base, head, pairs), *fact_gaps(base, head, pairs)]
    return tuple(dict.fromkeys(gaps))


def _run_gaps(base: Run, head: Run) -> Iterator[Gap]:
    for side, run in (("base", base), ("head", head)):
        if run.shard and is_lone_shard(run):
            part = f"Shard {run.shard.index} of {run.shard.count}"
            yield Gap("lone_shard", f"{part} covers only part of the selection.")
        unmeasured = [case for case in run.cases if case.outcome == "unmeasured"]
        if refused := [case for case in unmeasured if case.error.startswith(OTHER_INTERFACE)]:
            why = named(refused[0].error.removeprefix(OTHER_INTERFACE))
            words = f"The {side}'s LLM export has an interface that drpte does not know"
            yield Gap("other_interface", f"{words}, so it left out {some(refused)}: {why}.")
        stopped = [case for case in unmeasured if case not in refused]
        if stopped and not any(gap.kind == "cut_short" for gap in head.gaps):
            yield Gap("unmeasured", f"The {side}'s run stopped before {some(stopped)}.")
    if base.origin == head.origin == "suite" and base.seed != head.seed:
        seeds = f"The seeds differ ({base.seed} and {head.seed})"
        yield Gap("seed", f"{seeds}, so the two sides had other weights and inputs.")
    yield from pin_gaps(base, head)


def _flow_gaps(base: Run, head: Run) -> Iterator[Gap]:
    with_cases = {case.flow for case in head.cases} | idle_flows(base, head)
    for name in sorted(flow_names(head)):
        before, after = base.flows.get(name), head.flows.get(name, Flow())
        if after.state == "missing":
            if before is None or before.state == "missing":
                detail = f"{named(name)} is missing on both sides: {_reason(after)}"
                yield Gap("flow_missing", detail, name)
            continue
        if before and before.state == "missing" and before.error:
            detail = f"The base has no result for {named(name)}: {_reason(before)}"
            yield Gap("no_base_result", detail, name)
        if name not in with_cases:
            yield Gap("empty", f"The head has no case of {named(name)}.", name)
        for side, flow in (("head", after), ("base", before)):
            if flow and flow.error and flow.state != "missing":
                detail = f"The smoke case of {named(name)} failed on the {side}: {_reason(flow)}"
                yield Gap("smoke_failed", detail, name)
                break


def _reason(flow: Flow) -> str:
    return named(flow.error) if flow.error else "no reason was given."


def _absent(base: Run, head: Run, pairing: Pairing) -> Iterator[Gap]:
    if cases := pairing.base_only["unknown"]:
        is_report = head.origin == "upstream"
        why = " Upstream's reports cannot prove a test removed." if is_report else ""
        yield Gap("no_head_result", f"The head has no result for {some(cases)}.{why}")
    if cases := pairing.head_only["unknown"] + pairing.head_only["unselected"]:
        yield Gap("no_base_result", f"The base has no result for {some(cases)}.")
    # A report that was filtered or cut off has no row for a test, just as if it were new.
    cases = pairing.head_only["absent"] if base.origin == "upstream" else []
    if 2 * len(cases) > len(head.cases):
        yield Gap("no_base_result", f"The base's report lacks most of the head's: {some(cases)}.")
    elif broken := [case for case in cases if case.outcome in BROKEN]:
        yield Gap("no_base_result", f"The base's report lacks {some(broken)}, broken on the head.")
    if files := [case for case in pairing.base_only["absent"] if case.is_file]:
        yield Gap("file_missing", f"The head lacks {some(files, 'file')} that the base has.")


def _nothing_to_judge(base: Run, head: Run, pairs: Iterable[Pair]) -> Iterator[Gap]:
    common: Counter[str] = Counter()
    enabled: Counter[str] = Counter()
    broken: Counter[str] = Counter()
    uncollected = []
    for pair in pairs:
        if not (pair.base and pair.head):
            continue
        both_broken = pair.base.outcome in BROKEN and pair.head.outcome in BROKEN
        if pair.head.stage == "collect":
            uncollected += [pair.head] if both_broken and not is_unit_test(pair.head, head) else []
            continue
        common[pair.head.flow] += 1
        enabled[pair.head.flow] += pair.head.outcome != "disabled"
        broken[pair.head.flow] += both_broken
    if uncollected:
        yield Gap("not_collected", f"Neither side could collect {some(uncollected, 'file')}.")
    new_flows = {name for name, flow in base.flows.items() if flow.state == "missing"}
    has_only_binaries = head.origin == "files" and base.binaries.keys() & head.binaries.keys()
    has_new_tests = any(is_unit_test(case, head) for case in head.cases)
    is_search_alone = head.selection.searched and not (
        head.selection.paths or head.selection.export
    )
    if not (common or has_only_binaries or has_new_tests or is_search_alone) and not (
        head.cases and flow_names(head) <= new_flows
    ):
        yield Gap("nothing_compared", "The two sides have no case in common.")
    running = {case.flow for case in head.cases if case.outcome != "disabled"}
    # Unit tests are judged by the code that they cover, so many of them may be broken.
    for flow in sorted(common.keys() - {DIRECT_FLOW}):
        if flow not in running:
            yield Gap("all_disabled", f"Every case of {named(flow)} is disabled.", flow)
        elif 2 * broken[flow] > enabled[flow]:
            share = f"{broken[flow]:,} of {counted(enabled[flow], 'case')} of {named(flow)}"
            detail = f"{share} fail or are skipped on both sides, which could hide a new fault."
            yield Gap("mostly_broken", detail, flow)


def _missing_facts(base: Run, head: Run, pairs: Iterable[Pair]) -> Iterator[Gap]:
    no_size, no_ops, stopped = [], [], []
    for pair in pairs:
        old, new = pair.base, pair.head
        if not (old and new and old.outcome in SERIALIZED and new.outcome in SERIALIZED):
            continue
        if new.flow == DIRECT_FLOW and not (_lowers(old) and _lowers(new)):
            stopped += [new] if _lowers(old) else []
            continue
        if not (_lowers(old) or _lowers(new)):
            continue
        if _lacks_size(old, base, new, pair) or _lacks_size(new, head, old, pair):
            no_size.append(new)
        if _lacks_ops(old, new) or _lacks_ops(new, old):
            no_ops.append(new)
    if stopped:
        yield Gap("size_missing", f"Only the base lowers a program in {some(stopped)}.")
    if no_size:
        yield Gap("size_missing", f"PTE size was not measured for {some(no_size)}.")
    if no_ops:
        yield Gap("delegation_missing", f"Delegation was not measured for {some(no_ops)}.")


def _lowers(case: Case) -> bool:
    return bool(case.fingerprint or case.pte or case.delegated)


def _lacks_size(case: Case, run: Run, other: Case, pair: Pair) -> bool:
    if case.pte:
        return False
    if run.origin == "upstream":  # Upstream builds no PTE when nothing is delegated.
        explained = any(each.kind.startswith("delegation") for each in pair.findings)
        return bool(other.pte) and delegates(other) and not explained
    if case.outcome == "no_kernel":  # A missing kernel can keep a graph from being serialized.
        return case is pair.head and other.outcome == "no_kernel" and bool(other.pte)
    return True


def _has_calls(case: Case) -> bool:
    return case.pte is not None and case.pte.kernel_calls is not None


def _lacks_ops(case: Case, other: Case) -> bool:
    if case.is_file:  # A file that holds only weights has no calls on either side.
        return _has_calls(other) and not _has_calls(case)
    return case.delegated is None or case.undelegated is None
