"""Which native code and backends a PR changed, and which of them the flows used."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from bot.backends import backend_of
from bot.core.run import Flow, Gap, Run, Sources
from bot.core.words import listed

CORE, APPLICATION = "core", "application"
NOT_BACKENDS = {"test", "transforms"}  # the suite's harness, and passes that every backend shares


def folders(name: str, flow: Flow) -> tuple[str, ...]:
    return backend_of(flow.backend or name).folders


def differing(before: Mapping[str, str], after: Mapping[str, str]) -> set[str]:
    return {key for key in {*before, *after} if before.get(key) != after.get(key)}


def native_changes(base: Sources, head: Sources) -> dict[str, list[str]]:
    """By area, the files whose code differs. An older Run tells the area alone."""
    areas = sorted(differing(base.native, head.native))
    if base.files is None or head.files is None:
        return {area: [] for area in areas}
    alike = {path for path, _ in base.essences.items() & head.essences.items()}
    changes = {
        area: sorted(differing(base.files.get(area, {}), head.files.get(area, {})) - alike)
        for area in areas
    }
    return {area: files for area, files in changes.items() if files}


def has_other_stand_ins(base: Run, head: Run) -> bool:
    """Whether two commits of ExecuTorch ran on different released wheels."""
    are_unbuilt = all(
        run.sources and run.sources.backends and not any(f.built for f in run.flows.values())
        for run in (base, head)
    )
    wheels = {run.environment.executorch for run in (base, head)}
    return are_unbuilt and len(wheels) > 1 and "" not in wheels


def native_gaps(base: Run, head: Run) -> Iterator[Gap]:
    if not (base.sources and head.sources):
        return
    if has_other_stand_ins(base, head):
        yield Gap(
            "native_not_built",
            "No released wheel suits both sides, so any difference may come from the wheels, and "
            "none counts as a regression. Set `build` to a command that compiles each.",
        )
    changes = native_changes(base.sources, head.sources)
    by_areas = defaultdict(list)
    for name, flow in sorted(head.flows.items()):
        if not (flow.built and base.flows.get(name, flow).built):
            used = {CORE, *folders(name, flow), *_delegated_to(head, name, changes)}
            by_areas[tuple(area for area in changes if area in used)].append(name)
    for areas, flows in by_areas.items():
        if areas:
            yield Gap(
                "native_not_built",
                f"The runtime was not measured for {listed(flows)}: native code changed in "
                f"{listed(areas)} and was not built. Set `build` to a command that compiles it.",
                flows[0] if len(flows) == 1 else "",
                tuple(file for area in areas for file in changes[area]),
            )
    if APPLICATION in changes:
        kept = (head.sources.files or {}).get(APPLICATION, {})
        # A deleted file can only have been compiled on the base.
        compiled = head.usage.used_by_commands | (base.usage.used_by_commands - kept.keys())
        missed = tuple(file for file in changes[APPLICATION] if file not in compiled)
        if missed or not changes[APPLICATION]:
            detail = (
                "The application's native code changed, and neither `build` nor `export` compiled "
                "it. Have one of them do so."
            )
            yield Gap("native_not_built", detail, files=missed)


def _delegated_to(run: Run, flow: str, areas: Iterable[str]) -> set[str]:
    """A team's own flow can call its backend by any name, but its programs name the real one."""
    ran = (case for case in run.cases if case.flow == flow and case.outcome == "passed")
    ids = {each.lower() for case in ran if case.pte for each in case.pte.delegate_calls or ()}
    return {area for area in areas if f"{area}backend" in ids}


def unmeasured_backends(base: Run, head: Run) -> tuple[str, ...]:
    if not (base.sources and head.sources):
        return ()
    tested = {case.test.split("/")[1] for case in head.cases if case.test.startswith("backends/")}
    changed = differing(base.sources.backends, head.sources.backends) - tested
    changed |= native_changes(base.sources, head.sources).keys() - {CORE, APPLICATION}
    used = {folder for name, flow in head.flows.items() for folder in folders(name, flow)}
    return tuple(sorted(changed - used - NOT_BACKENDS))
