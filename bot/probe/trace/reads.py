"""Records every path under the watched folders that the run opened, listed or looked for."""

import functools
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

LISTINGS = {"os.listdir", "os.scandir"}
SPAWNS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork"}
PARTS_OF_FUNCTIONS = {"__code__", "__defaults__", "__kwdefaults__"}
# Programs that read only the files on their command line, or nothing of ours.
TRANSPARENT_PROGRAMS = {"flatc", "ldconfig", "uname", "file", "lscpu", "sysctl"}


def hash_of_source(source: bytes) -> int:
    return hash(source.replace(b"\r\n", b"\n").strip())


def _is_absent(program: Any, arguments: Any, folder: Any, environ: Any) -> bool:
    """Arm's tests look for their simulators by trying to start them."""
    is_on_our_path = environ is None and isinstance(program, str) and os.sep not in program
    return is_on_our_path and not shutil.which(program)


class ReadLog:
    def __init__(self, folders: Sequence[str]) -> None:
        self._prefixes = tuple(folder + os.sep for folder in folders)
        self._paths: set[str] = set()
        self._listed: set[str] = set()
        self._programs: set[str] = set()
        self.inspected: set[object] = set()  # functions whose parts were read
        self.compiled: set[int] = set()  # a hash of each source text, as `exec` is given

    def start(self) -> None:
        sys.addaudithook(self._audit)
        sys.meta_path.insert(0, self)
        # Asking whether a file exists raises no audit event.
        for name in ("stat", "lstat", "access"):
            setattr(os, name, self._recording(getattr(os, name)))

    def drain(self) -> tuple[list[str], list[str], list[str]]:
        """The paths, listed folders and programs that were recorded since the last call."""
        touched = sorted(self._paths), sorted(self._listed), sorted(self._programs)
        for log in (self._paths, self._listed, self._programs, self.inspected):
            log.clear()
        return touched

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """Records every import, even one that fails or uses bytecode. Never finds a module."""
        if name.startswith("multiprocessing.popen_"):  # its spawn raises no audit event
            self._programs.add(name)
        leaf = name.rpartition(".")[2]
        for folder in sys.path if path is None else path:
            for ending in ("", ".py", "/__init__.py"):
                self._add(self._paths, f"{folder or '.'}/{leaf}{ending}")

    def _add(self, log: set[str], path: object) -> None:
        if isinstance(path, (str, bytes, os.PathLike)):
            absolute = os.path.abspath(os.fsdecode(path))  # noqa: PTH100 - resolving would recurse
            if (absolute + os.sep).startswith(self._prefixes):
                log.add(absolute)

    def _recording(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def recorded(path: Any, *arguments: Any, **keywords: Any) -> Any:
            self._add(self._paths, path)
            return function(path, *arguments, **keywords)

        for features in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if function in features:
                features.add(recorded)
        return recorded

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "object.__getattr__":
            if arguments[1] in PARTS_OF_FUNCTIONS:
                self.inspected.add(arguments[0])
        elif event == "compile" and isinstance(arguments[0], bytes):
            self.compiled.add(hash_of_source(arguments[0]))
        elif event == "open":
            self._add(self._paths, arguments[0])
        elif event in SPAWNS:
            if not (event == "subprocess.Popen" and _is_absent(*arguments)):
                self._on_spawn(arguments)
        # The import system lists every package, but uses only the names that find_spec saw.
        elif event in LISTINGS and sys._getframe(1).f_code.co_name != "_fill_cache":
            self._add(self._listed, arguments[0] or ".")

    def _on_spawn(self, arguments: tuple[Any, ...]) -> None:
        program = Path(str(arguments[0])).name if arguments else "fork"
        if program not in TRANSPARENT_PROGRAMS:
            self._programs.add(program)
        elif isinstance(arguments[1], (list, tuple)):
            for argument in arguments[1]:
                self._add(self._paths, argument if os.sep in str(argument) else None)
