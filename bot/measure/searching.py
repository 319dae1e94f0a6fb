"""Gives the search its sides, and turns what it found into cases of their Runs."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from bot.core.compare.outcomes.failures import failure_words
from bot.core.digests import digest
from bot.core.errors import Interrupted
from bot.core.run import SEARCH_SUITE, Case, Gap, KeptModel, Run
from bot.core.usage import Usage, merged_usage, with_users
from bot.core.words import counted, in_full, named
from bot.diff.change import Change
from bot.measure.search_start import start_of_search
from bot.measure.side.side import Side, Work
from bot.search.aim import HEAD, Site
from bot.search.causes import MOST_DOUBTS, Both
from bot.search.explorer import Explorer
from bot.search.hunt import Hunt
from bot.search.kept import Shelf
from bot.suites.generated.model import encoded, short_name
from bot.suites.generated.recipes import Recipe


def searched(sides: Sequence[Side], change: Change | None, seconds: float) -> list[Run]:
    """One Run for each side. With one side, the model's own outputs are the only judge."""
    for side in sides:
        if side.has_suite:
            side.start()  # The two imports then overlap.
    runs = [side.run(Work(())) for side in sides]
    flows, gaps = _usable_flows(runs)
    hunt = _hunt(sides, runs, flows, change, seconds) if flows else None
    gaps += _doubts(hunt) if hunt else ()
    if flows and not (hunt and (hunt.working or hunt.causes.found)):
        log = sides[0].workspace.log("suite")
        unread = f"torch's tables of ops could not be read. See {log.name}"
        why = "none of its models worked" if hunt else unread
        gaps.append(Gap("search_failed", f"The search on {in_full(flows)} shows nothing: {why}."))
    finished = [
        replace(
            run,
            flows={},
            cases=tuple(_cases(hunt, number - len(runs))) if hunt else (),
            usage=merged_usage([run.usage, _usage(hunt.lines_run if hunt else (), number)]),
            test_files={},
        )
        for number, run in enumerate(runs)
    ]
    head, notes = finished[-1], _notes(hunt) if hunt and hunt.working else ()
    seeds = {e.flow: _novel(e) for e in hunt.explorers} if hunt and not hunt.has_base else {}
    finished[-1] = replace(head, gaps=(*head.gaps, *gaps), notes=(*head.notes, *notes), seeds=seeds)
    return finished


def _usable_flows(runs: Sequence[Run]) -> tuple[list[str], list[Gap]]:
    """A flow that the diff added, and that the base does not have, has nothing to be judged by."""
    flows, gaps, selection = [], [], runs[0].selection
    for name in selection.flows:
        missing = [run.flows[name] for run in runs if run.flows[name].state == "missing"]
        why = next(filter(None, (flow.error for flow in missing)), "")
        if not missing:
            flows.append(name)
        elif why or name not in selection.optional:
            reason = named(why) if why else "there is no such flow"
            gaps.append(
                Gap("search_failed", f"The search on {named(name)} cannot start: {reason}.")
            )
    return flows, gaps


def _hunt(
    sides: Sequence[Side],
    runs: Sequence[Run],  # of the imports and the smoke cases
    flows: Sequence[str],
    change: Change | None,
    seconds: float,
) -> Hunt | None:
    host, setup = sides[-1].workspace.host, sides[-1].workspace.setup
    found, seeds = (Shelf(host.cache / SEARCH_SUITE, kind) for kind in ("found", "seeds"))
    if not (start := start_of_search(sides, flows, change, seeds)):
        return None
    (aim, explorers), until = start, time.monotonic() + seconds
    aim.note_imports(runs[-1].usage)
    running = {n for n, flow in runs[0].flows.items() if flow.state == "runs" and not flow.error}

    def lower(side: int, recipes: dict[str, str], is_alone: bool) -> Run:
        run = sides[side - 2].run(Work(recipes=recipes, keeps_workers=not is_alone))
        # Where the base's programs run, one that the runtime cannot take has failed.
        cases = (
            replace(case, outcome="failed", stage="run")
            if case.outcome == "lowered" and case.flow in running
            else case
            for case in run.cases
        )
        return replace(run, cases=tuple(cases))

    def on_round(hunt: Hunt) -> bool:
        host.progress("searching", round(seconds - (until - time.monotonic())), round(seconds))
        is_answered = setup.tuning.ends_at_a_finding and hunt.causes.of("broken")
        return sides[0].is_stopped or bool(is_answered)

    hunt = Hunt(lower, aim, explorers, until, len(sides) > 1, on_round)
    with suppress(Interrupted):
        for flow in flows if hunt.has_base else ():
            earlier = [model for model, its_flow in host.found_models if its_flow == flow]
            earlier += (each.model for each in found.of(flow))
            hunt.replay([Recipe(flow, model) for model in dict.fromkeys(earlier)])
        hunt.run()
    host.progress("searching", round(seconds), round(seconds))
    for explorer in explorers:
        broken = (each.attempts[HEAD].case for each in hunt.causes.of("broken"))
        found.add(explorer.flow, (KeptModel(c.model) for c in broken if c.flow == explorer.flow))
        seeds.add(explorer.flow, _novel(explorer))
    return hunt


def _novel(explorer: Explorer) -> tuple[KeptModel, ...]:
    """The first model is left out, since every statement was new to it."""
    blocks = ((model, sorted({s[1:3] for s in new})) for model, new in explorer.novel[1:])
    return tuple(KeptModel(encoded(model), tuple(each)) for model, each in blocks)


def _cases(hunt: Hunt, side: int) -> Iterator[Case]:
    """`side` counts from the end, since a search of one commit has no base."""
    shown: list[Both] = [each.attempts for each in hunt.causes.found]
    shown += sorted(hunt.unfixed, key=lambda both: len(both[HEAD].model.calls))[:1]
    for attempts in shown:
        model, case = attempts[-1].model, attempts[side].case
        if attempts[side].has_failed:
            case = replace(case, outcome="failed", stage=case.stage or "run")
        ops = "_".join(dict.fromkeys(short_name(op).lower() for op in model.ops))[:60]
        test = f"{SEARCH_SUITE}/{digest([encoded(model)])[:8]}::test_{ops}[{case.flow}]"
        # While searching, the fingerprint is the program's. The model is the same on both sides.
        yield replace(case, test=test, fingerprint="", reruns=(case.outcome,))


def _usage(statements: Iterable[Site], side: int) -> Usage:
    ran: dict[tuple[str, str], list[int]] = {}
    for _, path, block, number in (each for each in statements if each[0] == side):
        users = ran.setdefault((path, block), [])
        users += [0] * (number + 1 - len(users))
        users[number] = 1
    return with_users(Usage((SEARCH_SUITE,)), ran, {})


def _doubts(hunt: Hunt) -> Iterator[Gap]:
    """One such model can be chance, and is only noted."""
    unconfirmed = hunt.causes.unconfirmed
    if len(unconfirmed) >= MOST_DOUBTS and not hunt.causes.of("broken"):
        model, case, _ = min((each[HEAD] for each in unconfirmed), key=lambda a: len(a.model.calls))
        yield Gap(
            "search_failed",
            f"Generated models kept failing on the head alone, but not in a new process, so the PR "
            f"may keep state between lowerings. One has {in_full(map(short_name, model.ops))} "
            f"on {named(case.flow)}: {failure_words(case)}.",
        )


def _notes(hunt: Hunt) -> Iterator[str]:
    tried = f"{counted(hunt.models.total(), 'generated model')} on {in_full(hunt.models)}"
    has_functions = hunt.aim.blocks - hunt.aim.imported
    reaching = f", of which {hunt.reaching:,} ran a changed function" if has_functions else ""
    once = len(hunt.causes.unconfirmed)
    nothing = f" {once} broke, but not again." if once else " None broke, which is no proof."
    nothing = "" if hunt.causes.of("broken") or not hunt.has_base else nothing
    yield f"The search tried {tried}{reaching}.{nothing}"
    if hunt.neighbours:
        failing = f"{len(hunt.unfixed):,}" if hunt.unfixed else "none"
        near = counted(hunt.neighbours, "model")
        yield f"Of {near} near those that the PR fixes, {failing} still failed in the same way."
