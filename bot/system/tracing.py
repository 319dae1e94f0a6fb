"""Sees every path that a command and its children use, native code included, through strace."""

import codecs
import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

# With -D the command stays our own child, and a daemon that it starts cannot hold us up.
STRACE = ("strace", "-D", "-f", "--seccomp-bpf", "-y", "-s0", "-e", "trace=%file,connect,sendto")
NAME = re.compile(rb'(?:<((?:[^>\\]|\\.)*)>, )?"((?:[^"\\]|\\.)+)"')
# Only a local socket that is not there brings nothing in.
SOCKET = re.compile(rb" connect\((?!.*AF_UNIX.* ENOENT )| sendto\(.*AF_INET")
WORKING_FOLDER = re.compile(rb"AT_FDCWD<((?:[^>\\]|\\.)*)>")


def traced(command: list[str], log: Path, environ: Mapping[str, str]) -> list[str]:
    """Returns the command as it is, with no log, where strace is absent or may not trace."""
    tracer = [*STRACE, "-o", str(log)]
    try:
        subprocess.run([*tracer, "true"], env=environ, capture_output=True, check=True, timeout=30)
        is_working = b"execve(" in log.read_bytes()
    except (OSError, subprocess.SubprocessError):
        is_working = False
    log.unlink(missing_ok=True)
    return [*tracer, *command] if is_working else command


def paths_used(log: Path) -> set[str] | None:
    """A listed folder's path ends in "/". None if it was not traced, or used a socket."""
    if not log.exists() or SOCKET.search(content := log.read_bytes()):
        return None
    # Some calls do not say which folder a path starts from, so it may be any that was current.
    folders, paths = set(WORKING_FOLDER.findall(content)), set()
    for line in content.splitlines():
        for folder, name in NAME.findall(line):
            starts = [folder] if folder or name.startswith(b"/") else folders
            ending = b"/" * (b"O_DIRECTORY" in line and b"O_PATH" not in line)
            paths |= {os.path.join(each, name).rstrip(b"/") + ending for each in starts}  # noqa: PTH118
    return {os.fsdecode(codecs.escape_decode(path)[0]) for path in paths}
