"""Sorts a commit's files by what they affect: the binaries, a backend, or a fact."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import filterfalse
from typing import NamedTuple

from bot.backends import all_backends, backend_of
from bot.core.compare.catalogue import FACTS
from bot.core.compare.gaps.native_changes import APPLICATION, CORE, NOT_BACKENDS
from bot.core.digests import digest
from bot.core.run import FactName, Pin, Sources
from bot.diff.git import SUBMODULE, Commit
from bot.diff.package_layout import layout_of
from bot.diff.paths import COMPILED, INERT, kind_of

# Read by the build as well as by Python.
BUILD_DATA = re.compile(
    r"\.(fbs|glsl)$|^(kernels|configurations)/.*\.yaml$|^backends/[^/]+/(runtime|ops)/.*\.yaml$"
    r"|^(codegen|backends/vulkan/runtime)/.*\.(py|ini)$"
)
BUILD_SCRIPTS = re.compile(
    r"(setup\.py|pyproject\.toml|install_\w+\.(py|sh)|torch_pin\.py|requirements-dev\.txt"
    r"|CMakePresets\.json|\.ci/docker/ci_commit_pins/pytorch\.txt|tools/cmake/.*"
    r"|.*/build_variables\.bzl)$"
)
NOT_IN_THE_RUNTIME = re.compile(
    r"^(examples|docs|website|zephyr|shim|shim_et|scripts|desktop|\.\w+)(/|$)"
    r"|^extension/(android|apple|asr|benchmark|wasm|llm/(?!custom_ops/))"
    r"|^third-party/(googletest|prelude|ios-cmake)$"
)
APPLICATION_NATIVE = re.compile(
    r"\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inc|inl|ipp|m|mm|cu|cuh|hip|cl|s|S|asm|rs|pyx|pxd|fbs|ld|mk"
    r"|glslh?|wgsl|metal|cmake)(\.in)?$|\.(a|so|dylib|aar)$"
    r"|(^|/)(CMakeLists\.txt|CMakePresets\.json|meson\.build|Cargo\.(toml|lock))$"
)
# These are build inputs only if they mention native code, or the kernels to register.
MAYBE_NATIVE = re.compile(r"(^|/)(setup\.py|Makefile|BUILD(\.bazel)?|\w*(ops|functions)\.yaml)$")
MENTIONS_NATIVE = re.compile(rb"\.(c|cc|cpp|cu|o|pyx)\b|Extension\(|C(XX)?FLAGS|cmake|kernel_name")
LANDMARK = "exir/__init__.py"


class NativeFile(NamedTuple):
    area: str
    object: str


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
    if not is_native or kind_of(path) == "test" or NOT_IN_THE_RUNTIME.search(path):
        return None
    return backend_folder(path) or CORE


@lru_cache(4)
def native_files(commit: Commit) -> dict[str, NativeFile]:
    """Finds the inputs of a build, by path. In an application it searches submodules too."""
    if not (layout := layout_of(commit)):
        return {path: NativeFile(area, blob) for area, path, blob in _application_files(commit)}
    return {
        path: NativeFile(area, entry.object)
        for path, entry in commit.entries.items()
        if (area := native_area(path.removeprefix(layout.root), entry.mode))
    }


def application_files(commit: Commit | None) -> list[str]:
    files = native_files(commit) if commit else {}
    return [path for path, file in files.items() if file.area == APPLICATION]


def by_backend_and_fact(
    commit: Commit, paths: Iterable[str]
) -> tuple[dict[str, list[str]], dict[FactName, list[str]]]:
    """Groups ExecuTorch's paths by their folder of backends/, and by the facts they supply."""
    backends: dict[str, list[str]] = defaultdict(list)
    suppliers: dict[FactName, list[str]] = defaultdict(list)
    if layout := layout_of(commit):
        for full_path in filterfalse(INERT.search, paths):
            path = full_path.removeprefix(layout.root)
            if folder := backend_folder(path):
                backends[folder].append(full_path)
            for fact in FACTS:
                if path.startswith(fact.suppliers) and kind_of(path) != "test":
                    suppliers[fact.name].append(full_path)
    return backends, suppliers


def sources_of(commit: Commit, pins: tuple[Pin, ...] | None) -> Sources:
    native: dict[str, list[str]] = {CORE: []}
    for path, file in native_files(commit).items():
        native.setdefault(file.area, []).append(f"{path} {file.object}")

    def digest_of(paths: list[str]) -> str:
        return digest(f"{path} {commit.entries[path].object}" for path in paths)

    backends, suppliers = by_backend_and_fact(commit, commit.entries)
    return Sources(
        native={area: digest(lines) for area, lines in native.items()},
        backends={folder: digest_of(paths) for folder, paths in backends.items()},
        suppliers={fact: digest_of(paths) for fact, paths in suppliers.items()},
        pins=pins,
    )


def _application_files(commit: Commit, prefix: str = "") -> Iterator[tuple[str, str, str]]:
    paths = [path for path in commit.entries if kind_of(prefix + path) not in ("test", "doc")]
    # A vendored ExecuTorch runs from its install, so any change to it needs a build.
    copies = tuple(p.removesuffix(LANDMARK) for p in paths if f"/{p}".endswith(f"/{LANDMARK}"))
    for path in paths:
        if path.startswith(copies) and not INERT.search(path):
            yield CORE, prefix + path, commit.entries[path].object[:16]
    paths = [path for path in paths if not path.startswith(copies)]
    native = list(filter(APPLICATION_NATIVE.search, paths))
    for path, content in commit.read(list(filter(MAYBE_NATIVE.search, paths))):
        if content is None or MENTIONS_NATIVE.search(content):
            native.append(path)
    yield from ((APPLICATION, prefix + path, commit.entries[path].object[:16]) for path in native)
    for path, submodule in commit.submodules().items():
        # A submodule needs a build if it is not fetched, or is torch or ExecuTorch itself.
        if submodule is None or "torch" in path.lower():
            yield CORE, prefix + path, commit.entries[path].object
        else:
            yield from _application_files(submodule, f"{prefix}{path}/")


def areas_used_by(areas: Iterable[str], flows: Sequence[str]) -> set[str]:
    """The native areas that the flows run on. A flow of an unknown backend may use any."""
    areas = set(areas)
    used = {CORE}
    for backend in map(backend_of, flows):
        is_known = backend in all_backends() or backend.name in areas
        used.update(backend.folders if is_known else areas)
    return used & areas


def native_inputs(commit: Commit, flows: Sequence[str]) -> dict[str, str]:
    """The files that go into the flows' binaries, each with its digest."""
    files = native_files(commit)
    areas = areas_used_by((file.area for file in files.values()), flows)
    return {path: file.object for path, file in files.items() if file.area in areas}
