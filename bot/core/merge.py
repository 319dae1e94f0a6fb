"""Joins the Runs of one commit, from several shards or jobs, into the Run of one machine."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec.structs import replace

from bot.core.compare.matching.cases import by_test
from bot.core.digests import digest_of
from bot.core.errors import InputError
from bot.core.run import Case, Environment, Flow, Gap, Run, Selection, Shard
from bot.core.usage import merged_usage
from bot.core.words import listed, named

WORST_STATE_FIRST = ("missing", "lowered_only", "runs")


def merge_runs(runs: Sequence[Run]) -> Run:
    if not runs:
        raise InputError("There is no Run to merge. `drpte measure` writes one.")
    _require_alike(runs)
    runs = sorted(runs, key=lambda run: (repr(run.selection), repr(run.shard), run.label))
    selection = Selection(
        flows=_union(run.selection.flows for run in runs),
        suites=_union(run.selection.suites for run in runs),
        keyword=runs[0].selection.keyword,
        export=max(run.selection.export for run in runs),
        tests=_union(run.selection.tests for run in runs),
        optional=_union(run.selection.optional for run in runs),
        searched=_union(run.selection.searched for run in runs),
    )
    gaps = (*(gap for run in runs for gap in run.gaps), *_lost(runs, selection))
    with_diff = next((run for run in runs if run.changes is not None), runs[0])
    return replace(
        runs[0],
        selection=selection,
        flows=_flows(runs),
        cases=_cases(runs),
        environment=_environment([run.environment for run in runs]),
        sources=next((run.sources for run in runs if run.sources), None),
        usage=merged_usage([run.usage for run in runs]),
        test_files=dict(sorted(item for run in runs for item in run.test_files.items())),
        changes=with_diff.changes,
        deleted=with_diff.deleted,
        changed_sources=with_diff.changed_sources,
        lines=with_diff.lines,
        syntax_errors=with_diff.syntax_errors,
        app_kernels=next((run.app_kernels for run in runs if run.app_kernels is not None), None),
        binaries={name: each for run in runs for name, each in run.binaries.items()},
        unread={name: each for run in runs for name, each in run.unread.items()},
        companions=next((run.companions for run in runs if run.companions is not None), None),
        metrics=next((run.metrics for run in runs if run.metrics is not None), None),
        scripts=_union(run.scripts for run in runs),
        seeds={flow: models for run in runs for flow, models in run.seeds.items()},
        shard=None,
        notes=tuple(dict.fromkeys(note for run in runs for note in run.notes)),
        gaps=tuple(dict.fromkeys(gaps)),
        missing_access=tuple(dict.fromkeys(each for run in runs for each in run.missing_access)),
        reused=" ".join(dict.fromkeys(run.reused for run in runs if run.reused)),
        inherited=max(run.inherited for run in runs),
        reused_cases=sum(run.reused_cases for run in runs),
    )


def _require_alike(runs: Sequence[Run]) -> None:
    values: dict[str, set[object]] = {
        "commits": {(run.commit, run.tree) for run in runs},
        "origins": {run.origin for run in runs},
        "seeds": {run.seed for run in runs},
        "versions of drpte": {run.probe for run in runs},
        "-k expressions": {run.selection.keyword for run in runs},
    }
    for what, distinct in values.items():
        if len(distinct) > 1:
            raise InputError(f"These Runs have different {what}. Measure them all alike.")


def _union(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(sorted({name for group in groups for name in group}))


def _lost(runs: Sequence[Run], whole: Selection) -> Iterator[Gap]:
    jobs: dict[Selection, list[Shard]] = defaultdict(list)
    for run in runs:
        jobs[run.selection].append(run.shard or Shard(1, 1))
    for selection, shards in jobs.items():
        flow = selection.flows[0] if len(selection.flows) == 1 and not selection.export else ""
        of_flows = f" of {listed(selection.flows)}" if selection.flows else ""
        plans: dict[tuple[int, str], set[int]] = defaultdict(set)
        for shard in shards:
            plans[shard.count, shard.plan].add(shard.index)
        missing = {plan: set(range(1, plan[0] + 1)) - found for plan, found in plans.items()}
        if not all(missing.values()):
            continue
        if len(plans) > 1:
            detail = f"The shards{of_flows} were split by different plans, so they leave holes."
            yield Gap("lost_shard", detail, flow)
            continue
        [((count, _), lost)] = missing.items()
        numbers = ", ".join(map(str, sorted(lost)))
        subject = f"Shards {numbers}" if len(lost) > 1 else f"Shard {numbers}"
        yield Gap("lost_shard", f"{subject} (out of {count}){of_flows} gave no result.", flow)
    if runs[0].origin == "suite":
        for flow in whole.flows:
            covered = _union(job.suites for job in jobs if flow in job.flows)
            if len(covered) < len(whole.suites):
                absent = listed(sorted(set(whole.suites) - set(covered)))
                yield Gap("lost_shard", f"No job ran {absent} for {named(flow)}.", flow)


def _flows(runs: Sequence[Run]) -> dict[str, Flow]:
    seen: dict[str, list[Flow]] = defaultdict(list)
    for run in runs:
        for name, flow in run.flows.items():
            seen[name].append(flow)
    return {
        name: replace(
            min(flows, key=lambda flow: (WORST_STATE_FIRST.index(flow.state), not flow.error)),
            built=all(flow.built for flow in flows),
        )
        for name, flows in sorted(seen.items())
    }


def _cases(runs: Sequence[Run]) -> tuple[Case, ...]:
    """A test that several Runs hold, as each holds a collection error, keeps its worst result."""
    tests: dict[str, list[Case]] = {}
    for run in runs:
        for test, cases in by_test(run.cases).items():
            if test not in tests or _weight(cases) > _weight(tests[test]):
                tests[test] = cases
    return tuple(case for test in sorted(tests) for case in tests[test])


def _weight(cases: Sequence[Case]) -> tuple[bool, ...]:
    outcomes = {case.outcome for case in cases}
    return "failed" in outcomes, "skipped" in outcomes, "unmeasured" not in outcomes


def _environment(environments: Sequence[Environment]) -> Environment:
    if len(set(environments)) == 1:
        return environments[0]
    joined = {
        field: " ".join(_union(getattr(each, field).split() for each in environments))
        for field in Environment.__struct_fields__
    }
    # No single machine has this digest, so none takes the merged Run for its own baseline.
    joined["digest"] = digest_of(joined)
    return Environment(**joined)


def patched(earlier: Run, later: Run, replaced: Collection[str] = ()) -> Run:
    """Takes from `earlier` the tests that `later` lacks, other than those to be replaced."""
    gone = {*replaced, *(case.test for case in later.cases)}
    cases = [*later.cases, *(case for case in earlier.cases if case.test not in gone)]
    return replace(
        later,
        flows=earlier.flows | later.flows,
        cases=tuple(sorted(cases, key=lambda case: (case.test, case.index))),
        usage=merged_usage([earlier.usage, later.usage]),
        test_files=later.test_files or earlier.test_files,
        notes=tuple(dict.fromkeys((*later.notes, *earlier.notes))),
        gaps=tuple(dict.fromkeys((*earlier.gaps, *later.gaps))),
        reused=earlier.reused,
        inherited=earlier.inherited,
    )
