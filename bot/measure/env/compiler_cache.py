"""Wraps a build's compilers: ccache hits across commits and folders, and symbols stay."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from bot.core.digests import digest
from bot.measure.source.git import SUBMODULE, Commit

COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++")
INCLUDABLE = re.compile(r"\.(h|hh|hpp|hxx|inc|inl|ipp|cuh|def|tcc)(\.in)?$")


# Linking with -s would drop the names that explain growth. They add nothing to what is loaded.
# ccache can be given this script as the compiler, so it holds the real one's version.
WRAPPER = """#!/bin/sh
# {version}
last=
for word do
  shift
  case $word in
    -s | -Wl,-s | -Wl,--strip-all) [ "$last" != -Xlinker ] || set -- "$@" "$word" ;;
    *) set -- "$@" "$word" ;;
  esac
  last=$word
done
exec {compiler} "$@"
"""


def has_ccache(environ: Mapping[str, str]) -> bool:
    return bool(shutil.which("ccache", path=environ.get("PATH")))


def with_compiler_cache(environ: Mapping[str, str], folder: Path, commit: Commit) -> dict[str, str]:
    """The variables for a build that takes place inside `folder`."""
    path = environ["PATH"]
    launcher = [*filter(None, [shutil.which("ccache", path=path)])]
    # Under a compiler's own name, it serves CMake, Make and setuptools alike.
    aliases = folder / "compilers"
    aliases.mkdir()
    chosen = (environ.get(name, "") for name in ("CC", "CXX"))
    for name in {*COMPILERS, *filter(re.compile(r"[\w.+-]+").fullmatch, chosen)}:
        if compiler := shutil.which(name, path=path):
            said = subprocess.run([compiler, "--version"], capture_output=True, env=environ).stdout
            version, command = digest([repr(said)]), shlex.join([*launcher, compiler])
            (aliases / name).write_text(WRAPPER.format(version=version, compiler=command))
            (aliases / name).chmod(0o755)
    # ccache's quick look-up misses a new header that hides another. It does depend on CPATH, so a
    # folder named for the list of headers sends it back to the preprocessor, which is sound.
    headers = [
        f"{name} {entry.object}" if entry.mode == SUBMODULE else name
        for name, entry in commit.entries.items()
        if entry.mode == SUBMODULE or INCLUDABLE.search(name)
    ]
    return {
        "CCACHE_DIR": str(folder.parent / "ccache"),
        **environ,
        "PATH": f"{aliases}{os.pathsep}{path}",
        "CPATH": os.pathsep.join(filter(None, [environ.get("CPATH"), f"/none/{digest(headers)}"])),
        "CCACHE_BASEDIR": str(folder),
        "CCACHE_NOHASHDIR": "1",
        "CCACHE_COMPILERCHECK": "content",
        "CCACHE_SLOPPINESS": "",
    }
