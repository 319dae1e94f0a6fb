"""Sorts a commit's files by what they bear on: the binaries, a backend, or one of our facts."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from bot.core.backends import FOLDERS, NOT_BACKENDS
from bot.core.run import Fact, Sources
from bot.measure.git import SUBMODULE, Commit
from bot.measure.project import Layout

CORE = "core"

INERT = re.compile(
    r"(^|/)(BUCK|TARGETS|LICENSE|CODEOWNERS|\.gitignore|\.clang-format)$|\.(md|rst|bzl)$"
)
COMPILED = re.compile(
    r"\.(c|cc|cpp|cxx|h|hpp|inc|inl|m|mm|cu|cuh|S|glslh|wgsl|metal|cmake|in|patch)$"
    r"|(^|/)CMakeLists\.txt$"
)
# Read by the build as well as by Python.
BUILD_DATA = re.compile(
    r"\.(fbs|glsl)$|^(kernels|configurations)/.*\.yaml$|^backends/[^/]+/(runtime|ops)/.*\.yaml$"
    r"|^(codegen|backends/vulkan/runtime)/.*\.(py|ini)$"
)
BUILD_SCRIPTS = re.compile(
    r"(setup\.py|pyproject\.toml|install_\w+\.(py|sh)|torch_pin\.py|requirements-dev\.txt"
    r"|CMakePresets\.json|\.ci/docker/ci_commit_pins/pytorch\.txt|tools/cmake/.*)$"
)
NOT_IN_THE_RUNTIME = re.compile(
    r"(^|/)tests?/|^(examples|docs|website|zephyr|shim|shim_et|scripts|desktop|\.\w+)(/|$)"
    r"|^extension/(android|apple|asr|benchmark|wasm|llm/(?!custom_ops/))"
    r"|^third-party/(googletest|prelude|ios-cmake)$"
)
SUPPLIERS: dict[Fact, tuple[str, ...]] = {
    "delegation": ("exir/lowered_backend_module.py",),
    "reasons": ("exir/backend/utils.py",),
    "parts": ("schema/program.fbs", "exir/_serialize/_program.py"),
    "kernels": ("devtools/etdump/", "devtools/inspector/", "backends/xnnpack/runtime/profiling/"),
    "handles": ("exir/passes/debug_handle_generator_pass.py", "exir/emit/_emitter.py"),
    "accuracy": ("backends/test/harness/", "backends/test/suite/runner.py"),
}


def backend_folder(path: str) -> str | None:
    top, *rest = path.split("/")
    is_backend = top == "backends" and len(rest) > 1 and rest[0] not in NOT_BACKENDS
    return rest[0] if is_backend else None


def native_area(path: str, mode: str) -> str | None:
    """Which binaries a file of ExecuTorch goes into: CORE, one backend's, or none."""
    if INERT.search(path):
        return None
    if BUILD_SCRIPTS.match(path):
        return CORE
    is_native = mode == SUBMODULE or COMPILED.search(path) or BUILD_DATA.search(path)
    if not is_native or NOT_IN_THE_RUNTIME.search(path):
        return None
    return backend_folder(path) or CORE


def executorch_sources(commit: Commit, layout: Layout) -> Sources:
    native, backends = defaultdict(list), defaultdict(list)
    suppliers: dict[Fact, list[str]] = {fact: [] for fact in SUPPLIERS}
    for full_path, entry in commit.entries.items():
        path = full_path.removeprefix(layout.root)
        if INERT.search(path):
            continue
        line = f"{path} {entry.object}"
        if area := native_area(path, entry.mode):
            native[area].append(line)
        if folder := backend_folder(path):
            backends[folder].append(line)
        for fact, prefixes in SUPPLIERS.items():
            if path.startswith(prefixes) and "/tests/" not in path:
                suppliers[fact].append(line)
    return Sources(
        native={area: digest(lines) for area, lines in native.items()},
        backends={folder: digest(lines) for folder, lines in backends.items()},
        suppliers={fact: digest(lines) for fact, lines in suppliers.items()},
    )


def application_sources(commit: Commit) -> Sources:
    """A submodule is beyond an overlay if it is not fetched, or if it is built and installed."""
    unmeasurable = [
        f"{path} {commit.entries[path].object}"
        for path, submodule in commit.submodules().items()
        if submodule is None or "torch" in path.lower()
    ]
    return Sources(native={CORE: digest(unmeasurable)})


def native_bearing_on(sources: Sources | None, flows: Sequence[str]) -> list[str]:
    """Before an import tells a flow's backend, its name does. If it does not, everything bears."""
    native = sources.native if sources else {}
    known = {**{name: (name,) for name in (*native, "portable")}, **FOLDERS}
    areas = {CORE}
    for flow in flows:
        matches = [folders for backend, folders in known.items() if flow.startswith(backend)]
        areas.update(*matches or [tuple(native)])
    return [f"{area} {native[area]}" for area in sorted(areas & native.keys())]


def digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode(errors="surrogateescape")).hexdigest()[:16]
