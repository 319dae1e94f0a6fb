"""What steers a build besides its native sources: other files, variables and the compilers."""

import re
import shutil
import subprocess
from collections.abc import Mapping

from bot.core.digests import digest
from bot.diff.git import SUBMODULE, Commit
from bot.diff.native import native_area
from bot.diff.package_layout import layout_of
from bot.diff.paths import INERT

COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++")
C_FAMILY = re.compile(r"\.(c|cc|cpp|cxx|m|mm|cu|h|hh|hpp|hxx|inc|inl|ipp|cuh|def|tcc)$")
SCRIPT = re.compile(r"(^|/)(\w*[Mm]akefile|CMakeLists\.txt|setup\.py)$|\.(mk|cmake|sh|bash)$")
# Compilers and build tools read these by themselves.
BUILD_VARIABLE = re.compile(
    r"CC|CXX|AR|AS|LD|DEBUG|\w*FLAGS|CMAKE_(?!BUILD_PARALLEL)\w+|CPATH|\w+_INCLUDE_PATH|LIBRARY_PATH"
    r"|PKG_CONFIG\w*|SDKROOT|MACOSX_\w+|EXECUTORCH_\w+|\w+_SDK\w*"
)
# These differ between two runs that should share a build.
PASSING_VARIABLE = re.compile(
    r"_|PATH|(OLD)?PWD|SHLVL|TERM|TMPDIR|HOSTNAME|(GITHUB|RUNNER|DRPTE|PYTEST|SSH|XDG)_\w+"
)


def compilers(environ: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """By name: each one's path, and a digest of its version."""
    chosen = (environ.get(name, "") for name in ("CC", "CXX"))
    found = {}
    for name in sorted({*COMPILERS, *filter(re.compile(r"[\w.+-]+").fullmatch, chosen)}):
        if path := shutil.which(name, path=environ["PATH"]):
            said = subprocess.run([path, "--version"], capture_output=True, env=environ).stdout
            found[name] = path, digest([repr(said)])
    return found


def surroundings(commit: Commit, command: str, environ: Mapping[str, str]) -> list[str]:
    """The compilers, and the variables that they read or that the build's scripts name."""
    scripts = commit.read([path for path in commit.entries if SCRIPT.search(path)])
    text = b"\n".join([command.encode(), *(content or b"" for _, content in scripts)])
    named = {word.decode() for word in re.findall(rb"\b[A-Z][A-Z0-9_]*\b", text)}
    variables = [
        f"{name}={value}"
        for name, value in sorted(environ.items())
        if BUILD_VARIABLE.fullmatch(name)
        or (name in named and not PASSING_VARIABLE.fullmatch(name))
    ]
    return [repr(compilers(environ)), *variables]


def unclassified(commit: Commit) -> dict[str, str]:
    """ExecuTorch's files, with their digests, that are neither native code nor its Python."""
    layout = layout_of(commit)
    return {
        path: entry.object
        for path, entry in commit.entries.items()
        if layout
        and not (INERT.search(path) or native_area(path.removeprefix(layout.root), entry.mode))
        and not (path.endswith(".py") and layout.in_package(path) is not None)
    }


def header_makers(commit: Commit) -> list[str]:
    """All that decides which headers exist: their names, and whatever could generate one."""
    others, is_application = unclassified(commit), not layout_of(commit)
    lines = []
    for path, entry in commit.entries.items():
        if C_FAMILY.search(path) and entry.mode != SUBMODULE:
            lines.append(path)
        elif is_application or path in others or native_area(path, entry.mode):
            lines.append(f"{path} {entry.object}")
    return lines
