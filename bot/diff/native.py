"""Digests a commit's files by what they affect: the binaries, a backend, or a fact."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from bot.backends import all_backends, backend_of
from bot.core.compare.catalogue import FACTS
from bot.core.compare.gaps.native_changes import APPLICATION, CORE, NOT_BACKENDS, differing
from bot.core.digests import digest
from bot.core.run import FactName, Sources
from bot.diff.comments import normalized
from bot.diff.git import SUBMODULE, SYMLINK, Commit
from bot.diff.package_layout import PackageLayout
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

# By path and blob. Commits that are measured one after another share nearly all their files.
_essences: dict[tuple[str, str], str | None] = {}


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


def executorch_sources(commit: Commit, layout: PackageLayout) -> Sources:
    native, backends = defaultdict(list), defaultdict(list)
    files: dict[str, dict[str, str]] = defaultdict(dict)
    suppliers: dict[FactName, list[str]] = defaultdict(list)
    for full_path, entry in commit.entries.items():
        path = full_path.removeprefix(layout.root)
        if INERT.search(path):
            continue
        line = f"{path} {entry.object}"
        if area := native_area(path, entry.mode):
            native[area].append(line)
            files[area][full_path] = entry.object[:16]
        if folder := backend_folder(path):
            backends[folder].append(line)
        for fact in FACTS:
            if path.startswith(fact.suppliers) and kind_of(path) != "test":
                suppliers[fact.name].append(line)
    return Sources(
        native={area: digest(lines) for area, lines in native.items()},
        backends={folder: digest(lines) for folder, lines in backends.items()},
        suppliers={fact: digest(lines) for fact, lines in suppliers.items()},
        files=dict(files),
    )


def sources_of(commit: Commit, layout: PackageLayout | None) -> Sources:
    if layout:
        return executorch_sources(commit, layout)
    files: dict[str, dict[str, str]] = {CORE: {}}
    for area, path, blob in _application_files(commit):
        files.setdefault(area, {})[path] = blob
    native = {area: digest(map(" ".join, found.items())) for area, found in files.items()}
    return Sources(native=native, files=files)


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


def native_files(sources: Sources | None, area: str | None = None) -> dict[str, str]:
    areas = (sources and sources.files) or {}
    return {p: d for name in areas if area in (None, name) for p, d in areas[name].items()}


def with_normalized_digests(sources: Sources, commit: Commit, other: Sources | None) -> Sources:
    """Digests without comments each file that differs from the other side's, or else all."""
    ours, theirs = native_files(sources), native_files(other)
    paths = differing(ours, theirs) & (theirs if other else ours).keys() & commit.entries.keys()
    regular = sorted(p for p in paths if commit.entries[p].mode not in (SUBMODULE, SYMLINK))
    keys = {path: (path, commit.entries[path].object) for path in regular}
    for path, text in commit.read([path for path in regular if keys[path] not in _essences]):
        if text is not None:
            code = normalized(path, text)
            _essences[keys[path]] = None if code is None else digest([code])
    found = {path: _essences.get(key) for path, key in keys.items()}
    return replace(sources, essences={p: e for p, e in found.items() if e is not None})


def areas_used_by(areas: Iterable[str], flows: Sequence[str]) -> set[str]:
    """The native areas that the flows run on. A flow of an unknown backend may use any."""
    areas = set(areas)
    used = {CORE}
    for backend in map(backend_of, flows):
        is_known = backend in all_backends() or backend.name in areas
        used.update(backend.folders if is_known else areas)
    return used & areas


def native_digests(sources: Sources | None, flows: Sequence[str]) -> list[str]:
    native = sources.native if sources else {}
    return [f"{area} {native[area]}" for area in sorted(areas_used_by(native, flows))]
