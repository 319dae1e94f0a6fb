"""Gathers what a search starts from: torch's ops, the diff, earlier Runs and the tests' models."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from bot.backends import backend_of
from bot.core.digests import digest_of
from bot.core.run import SEARCH_SUITE, KeptModel, Run
from bot.diff.change import Change
from bot.diff.paths import kind_of
from bot.formats.files import write_whole
from bot.formats.run_file import read_run
from bot.measure.reuse.cache import RunCache
from bot.measure.side.side import Side, Work
from bot.measure.side.workspace import OUR_SUITES, SUITE_FOLDER
from bot.probe.protocol import ANY_FLOW, BORROWING, CATALOGUE
from bot.search.aim import BASE, FUNCTION, Aim, aim_at
from bot.search.examples import Borrowed, files_near, ranked
from bot.search.explorer import Explorer
from bot.search.kept import Shelf
from bot.search.ops import Ops, OpSamples, Weights
from bot.search.precedents import keys_that_reach, tests_that_reach
from bot.system.eviction import evict

SHARED_FOLDERS = ("exir", "backends/transforms", "backends/test/suite/operators")
MOST_SEEDS = 24


def start_of_search(
    sides: Sequence[Side], flows: Sequence[str], change: Change | None, seeds: Shelf
) -> tuple[Aim, list[Explorer]] | None:
    """None if torch's tables of ops cannot be read."""
    if not (catalogue := _catalogue(sides[0])):
        return None
    setup, sources = sides[-1].workspace.setup, dict(_sources(sides[-1], flows))
    ops = Ops(catalogue, sources.values())
    files = [f for f in change.files if f.python and not f.is_cosmetic] if change else []
    aim = aim_at([each for each in files if each.kind == "product"], sources, ops)
    aim.tests |= {each.path: FUNCTION for each in files if each.kind == "test"}
    learns = aim.paths and not setup.tuning.fresh
    kept = {flow: seeds.of(flow) if learns else [] for flow in flows}
    for side, run in _precedents(sides) if learns else ():
        _raise(aim.keys, keys_that_reach(run, side, aim, ops))
        _raise(aim.tests, tests_that_reach(run, side, aim, ANY_FLOW))
        for flow in flows:
            kept[flow] += run.seeds.get(flow, ())
    examples = ranked(_borrowed(sides[-1], files_near(aim, sources, ops)), aim, ops, setup.seed)
    return aim, [Explorer(f, aim, ops, setup.seed, _seeds(kept[f], aim), examples) for f in flows]


def _raise(weights: Weights, least: Weights) -> None:
    weights |= {name: max(weight, weights.get(name, 0)) for name, weight in least.items()}


def _precedents(sides: Sequence[Side]) -> Iterator[tuple[int, Run]]:
    """They only guide the search, so a Run of any selection or set-up will do."""
    host = sides[0].workspace.host
    cache = RunCache(host.cache)
    yield from ((BASE, read_run(each)) for each in host.baselines)
    for number, side in enumerate(sides):
        yield from ((number, run) for run in cache.of_tree(side.empty_run.tree))


def _catalogue(side: Side) -> dict[str, OpSamples]:
    run, folder = side.empty_run, side.workspace.host.cache / SEARCH_SUITE / "ops"
    kept = folder / f"{digest_of(run.environment.torch, run.probe)}.json"
    made = side.workspace.folder / "catalogue.json"
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(kept.read_bytes(), type=dict[str, OpSamples])
    side.run(Work(recipes={CATALOGUE: str(made)}))
    if not made.exists():
        return {}
    with suppress(OSError):
        write_whole(kept, made.read_bytes())
        evict(folder.iterdir(), 4)
    return msgspec.json.decode(made.read_bytes(), type=dict[str, OpSamples])


def _borrowed(side: Side, files: Iterable[str]) -> list[Borrowed]:
    """The models of all the composites, and of the tests in the files."""
    workspace, layout = side.workspace, side.target.layout
    roots = workspace.package, workspace.package / SUITE_FOLDER
    names = ((layout and layout.in_package(file)) or file for file in files)
    paths = [root / name for name in names for root in roots if (root / name).is_file()]
    paths.insert(0, workspace.probe / OUR_SUITES["composites"])
    outs = [workspace.folder / f"borrowed-{number}" for number in range(len(paths))]
    units = {
        f"{BORROWING}::{out.name}": json.dumps([str(path), str(out)])
        for path, out in zip(paths, outs, strict=True)
    }
    side.run(Work(recipes=units))
    whole_lines = (out.read_bytes().rpartition(b"\n")[0] for out in outs if out.exists())
    return [e for lines in whole_lines for e in msgspec.json.Decoder(Borrowed).decode_lines(lines)]


def _sources(side: Side, flows: Iterable[str]) -> Iterator[tuple[str, str]]:
    workspace = side.workspace
    own = {f"backends/{folder}" for flow in flows for folder in backend_of(flow).folders}
    for folder in sorted({*SHARED_FOLDERS, *own}):
        for file in sorted(Path(workspace.package, folder).rglob("*.py")):
            name = file.relative_to(workspace.package).as_posix()
            if kind_of(name) in ("product", "test") and file.is_file():
                yield workspace.in_repository(str(file)) or name, file.read_text(errors="replace")


def _seeds(kept: Sequence[KeptModel], aim: Aim) -> list[str]:
    """The models of earlier searches that took a branch of a changed function or file."""

    def nearness(each: KeptModel) -> float:
        return sum(10 if block in aim.blocks else block[0] in aim.paths for block in each.blocks)

    return [each.model for each in sorted(filter(nearness, kept), key=nearness)[::-1][:MOST_SEEDS]]
