"""Wraps a build's compilers: ccache hits across commits and folders, and symbols stay."""

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from bot.core.digests import digest
from bot.diff.git import Commit
from bot.measure.env.build_inputs import compilers, header_makers

# Linking with -s would drop the names that explain growth. They add nothing to what is loaded.
# ccache does not see what an assembler includes.
# ccache may take this script for the compiler, so the script holds the real one's version.
WRAPPER = """#!/bin/sh
# {version}
last= cache={launcher}
for word do
  shift
  case $word in
    -s | -Wl,-s | -Wl,--strip-all) [ "$last" != -Xlinker ] || set -- "$@" "$word" ;;
    *.s | *.S | *.asm) cache=; set -- "$@" "$word" ;;
    *) set -- "$@" "$word" ;;
  esac
  last=$word
done
exec ${{cache:+"$cache"}} {compiler} "$@"
"""


def has_ccache(environ: Mapping[str, str]) -> bool:
    return bool(shutil.which("ccache", path=environ.get("PATH")))


def with_compiler_cache(environ: Mapping[str, str], folder: Path, commit: Commit) -> dict[str, str]:
    """The variables for a build that takes place inside `folder`."""
    path = environ["PATH"]
    launcher = shlex.quote(shutil.which("ccache", path=path) or "")
    # Under a compiler's own name, it serves CMake, Make and setuptools alike.
    aliases = folder / "compilers"
    aliases.mkdir()
    for name, (compiler, version) in compilers(environ).items():
        script = WRAPPER.format(version=version, launcher=launcher, compiler=shlex.quote(compiler))
        (aliases / name).write_text(script)
        (aliases / name).chmod(0o755)
    # ccache's quick look-up misses a new header that hides another. It does depend on CPATH, so a
    # folder named for all that makes headers sends it back to the preprocessor, which is sound.
    headers = digest(header_makers(commit))
    return {
        "CCACHE_DIR": str(folder.parent / "ccache"),
        **environ,
        "PATH": f"{aliases}{os.pathsep}{path}",
        "CPATH": os.pathsep.join(filter(None, [environ.get("CPATH"), f"/none/{headers}"])),
        "CCACHE_BASEDIR": str(folder),
        "CCACHE_NOHASHDIR": "1",
        "CCACHE_COMPILERCHECK": "content",
        "CCACHE_SLOPPINESS": "",
    }
