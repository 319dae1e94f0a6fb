"""Which native code and backends a PR changed, and which of them the flows used."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from bot.backends import backend_of, backends_at
from bot.core.run import Case, ChangedSources, Flow, Gap, Run
from bot.core.settings import Settings
from bot.core.words import listed

CORE, APPLICATION = "core", "application"
NOT_BACKENDS = {"test", "transforms"}  # the suite's harness, and passes that every backend shares
OTHER_STAND_INS = Gap(
    "native_not_built",
    "No released wheel suits both sides, so any difference may come from the wheels, and none "
    "counts as a regression. Set `build` to a command that compiles each.",
)
Key = TypeVar("Key", bound=str)


def folders(name: str, flow: Flow) -> tuple[str, ...]:
    return backend_of(flow.backend or name).folders


def changed_sources(base: Run, head: Run) -> ChangedSources:
    """Runs that were measured apart have only digests, in which comments count too."""
    old, new = base.sources, head.sources
    if head.changed_sources and head.changed_sources.base_tree in ("", base.tree):
        return head.changed_sources
    if not (old and new):
        return ChangedSources()
    before, after = (old.files, new.files) if old.files and new.files else ({}, {})
    areas = differing(old.native, new.native)
    return ChangedSources(
        {area: differing(before.get(area, {}), after.get(area, {})) for area in areas},
        differing(old.backends, new.backends),
        differing(old.suppliers, new.suppliers),
    )


def differing(before: Mapping[Key, object], after: Mapping[Key, object]) -> tuple[Key, ...]:
    return tuple(sorted(key for key in {*before, *after} if before.get(key) != after.get(key)))


def has_other_stand_ins(base: Run, head: Run) -> bool:
    """Whether two commits of ExecuTorch ran on different released wheels."""
    are_unbuilt = all(
        run.sources and run.sources.backends and not any(f.built for f in run.flows.values())
        for run in (base, head)
    )
    wheels = {run.environment.executorch for run in (base, head)}
    return are_unbuilt and len(wheels) > 1 and "" not in wheels


def native_gaps(base: Run, head: Run, settings: Settings) -> Iterator[Gap]:
    with_build = [name for name in head.flows if settings.build_for([name])]
    yield from _unbuilt(base, head, with_build, "Have `build` compile it.")


def not_compiled(base: Run, head: Run, settings: Settings) -> Iterator[Gap]:
    """The changed native code that nothing was meant to compile. It is uncovered, and no gap."""
    without_build = [name for name in head.flows if not settings.build_for([name])]
    yield from _unbuilt(base, head, without_build, "Set `build` to a command that compiles it.")
    changed = changed_sources(base, head)
    if (files := changed.native.get(APPLICATION)) is None:
        return
    # A deleted file can only have been compiled on the base.
    compiled = head.usage.used_by_commands | (base.usage.used_by_commands & {*changed.deleted})
    if missed := tuple(file for file in files if file not in compiled):
        detail = (
            "The application's native code changed and was not compiled. Set `build` or `export` "
            "to a command that compiles it."
        )
        yield Gap("native_not_built", detail, files=missed)
    elif not files:
        detail = (
            "The application's native code changed, and may not have been compiled. `drpte run` "
            "can tell, if `build` or `export` compiles it."
        )
        yield Gap("native_not_built", detail)


def _unbuilt(base: Run, head: Run, names: Iterable[str], cure: str) -> Iterator[Gap]:
    changes = changed_sources(base, head).native
    by_areas = defaultdict(list)
    for name in sorted(names):
        flow = head.flows[name]
        if not (flow.built and base.flows.get(name, flow).built):
            used = {CORE, *folders(name, flow), *_delegated_to(head, name, changes)}
            by_areas[tuple(area for area in changes if area in used)].append(name)
    for areas, flows in by_areas.items():
        if areas:
            yield Gap(
                "native_not_built",
                f"Native code changed in {listed(areas)} and was not compiled, so "
                f"{listed(flows)} ran without that change. {cure}",
                flows[0] if len(flows) == 1 else "",
                tuple(file for area in areas for file in changes[area]),
            )


def _delegated_to(run: Run, flow: str, areas: Iterable[str]) -> set[str]:
    """A team's own flow can call its backend by any name, but its programs name the real one."""
    ran = (case for case in run.cases if case.flow == flow and case.outcome == "passed")
    ids = {each.lower() for case in ran if case.pte for each in case.pte.delegate_calls or ()}
    return {area for area in areas if f"{area}backend" in ids}


def uses_unbuilt_code(base: Run, head: Run, test: Case) -> bool:
    """Whether a unit test ran on binaries that lack the PR's change to its backend or the core."""
    changed = changed_sources(base, head).native
    used = {CORE, *(folder for backend in backends_at(test.test) for folder in backend.folders)}
    # A generator of native code is Python, which its own tests run as it is.
    unrun = (area for area, files in changed.items() if not files or {*files} - {*head.usage.ran})
    return not (used.isdisjoint(unrun) or any(flow.built for flow in head.flows.values()))


def unmeasured_backends(base: Run, head: Run) -> tuple[str, ...]:
    changed = changed_sources(base, head)
    tested = {case.test.split("/")[1] for case in head.cases if case.test.startswith("backends/")}
    flows = dict.fromkeys(head.selection.searched, Flow()) | head.flows
    used = {folder for name, flow in flows.items() for folder in folders(name, flow)}
    backends = {*changed.backends} - tested | changed.native.keys() - {CORE, APPLICATION}
    return tuple(sorted(backends - used - NOT_BACKENDS))
