"""Which folders of ExecuTorch's backends/ a PR changed, and which of them the flows use."""

from collections.abc import Mapping

from bot.core.run import Flow, Run

FOLDERS = {
    "coreml": ("apple",),
    "cortex_m": ("cortex_m", "arm"),
    "cuda": ("cuda", "aoti"),
    "metal": ("apple", "aoti"),
    "mps": ("apple",),
    "qnn": ("qualcomm",),
    "webgpu": ("webgpu", "vulkan"),
}
NOT_BACKENDS = {"test", "transforms"}  # the suite's harness, and passes that every backend shares


def folders(name: str, flow: Flow) -> set[str]:
    backend = flow.backend.lower() or name
    return set(FOLDERS.get(backend, (backend,)))


def differing(before: Mapping[str, str], after: Mapping[str, str]) -> set[str]:
    return {key for key in {*before, *after} if before.get(key) != after.get(key)}


def unbuilt_changes(base: Run, head: Run) -> dict[str, list[str]]:
    """For each flow whose binaries are not both commits' own, the native changes that it missed."""
    if not (base.sources and head.sources):
        return {}
    changed = differing(base.sources.native, head.sources.native)
    missed = {
        name: sorted(changed & {"core", *folders(name, flow)})
        for name, flow in sorted(head.flows.items())
        if not (flow.built and base.flows.get(name, flow).built)
    }
    return {name: parts for name, parts in missed.items() if parts}


def unmeasured_backends(base: Run, head: Run) -> tuple[str, ...]:
    if not (base.sources and head.sources):
        return ()
    changed = differing(base.sources.backends, head.sources.backends)
    changed |= differing(base.sources.native, head.sources.native) - {"core"}
    used = {folder for name, flow in head.flows.items() for folder in folders(name, flow)}
    return tuple(sorted(changed - used - NOT_BACKENDS))
