"""Records what the run reads: files, folders and environment variables."""

import contextlib
import functools
import os
import pkgutil
import re
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from ..protocol import UNSEEN, Config

PROBE = Path(__file__).parents[1]
INSTALLED = re.compile(r"/(site|dist)-packages/")
MACHINERY = re.compile(r"/(_pytest|pluggy|drpte_probe)/|/drpte_runner\.py|^<frozen ")
OPENINGS = {"open", "os.link", "ctypes.dlopen"}
UNSEEN_SOURCES = {"socket.connect", "socket.getaddrinfo", "sqlite3.connect"}
LISTINGS = {"os.listdir", "os.scandir"}
SPAWNS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork"}
PARTS_OF_FUNCTIONS = {"__code__", "__defaults__", "__kwdefaults__"}
HEARD = {"object.__getattr__", "compile", "exec", "import"}
HEARD |= OPENINGS | UNSEEN_SOURCES | LISTINGS | SPAWNS
# These programs read only the files on their command line, or nothing of ours.
TRANSPARENT_PROGRAMS = {"flatc", "ldconfig", "uname", "file", "lscpu", "sysctl"}
# These functions take a path, and raise no audit event.
FILE_CHECKS = ("os:stat", "os:lstat", "os:access", "os:readlink", "pathlib:Path.stat")
NATIVE_READERS = (
    *("torch:from_file", "torch:UntypedStorage.from_file", "torch.export:load"),
    "executorch.extension.pybindings.portable_lib:_load_for_executorch",
    "executorch.extension.pybindings.portable_lib:_load_program",
)
# ExecuTorch loads these packages itself. The native code of any other may open files unseen.
KNOWN_NATIVE = {
    *("cuda", "executorch", "markupsafe", "numpy", "pandas", "torch", "torchao", "triton", "yaml"),
    *sys.stdlib_module_names,
}


def hash_of_source(source: bytes) -> int:
    return hash(source.replace(b"\r\n", b"\n").strip())


class _ListedName(str):
    """A variable's name that came from listing the environment, and was not asked for."""


class ReadLog:
    def __init__(self, config: Config) -> None:
        self._watched = _prefixes(*config.watched)
        self._measured = (*self._watched, *_prefixes(config.package, *config.import_roots))
        # The shortcuts import parts of torch on ExecuTorch's behalf.
        self._measured += (*config.suites, str(PROBE / "shortcuts/registry.py"))
        added = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        libraries = [
            entry
            for entry in sys.path
            if entry.startswith(f"{sys.base_prefix}/lib")
            or (INSTALLED.search(f"{entry}/") and entry not in added)
        ]
        venv = [sys.prefix] if sys.prefix != sys.base_prefix else []
        # The environment's digest covers what is installed, and drpte's folders are no input.
        self._installed = _prefixes("/proc", "/sys", *libraries, *venv)
        self._covered = (*self._installed, *_prefixes(config.package, *config.own_folders))
        # Resolving a path looks at each folder above it. A link among them still counts.
        above = {str(each) for folder in self._covered for each in Path(folder, "_").parents}
        real = {each for each in above if os.path.realpath(each) == each}
        self._above = {each for each in real if not f"{each}/".startswith(self._watched)}
        self._paths: set[str] = set()
        self._listed: set[str] = set()
        self._programs: set[str] = set()
        self._outside: set[str] = set()
        self._has_own_tests = False
        self._is_resolving = ContextVar("is_resolving", default=False)
        self.inspected: set[object] = set()  # functions whose parts were read
        self.compiled: set[int] = set()  # a hash of each source text, as `exec` is given

    def start(self) -> None:
        # Each `id()` raises an event, and Python calls a function far faster than a method.
        sys.addaudithook(lambda event, given: self._audit(event, given) if event in HEARD else None)
        sys.meta_path.insert(0, self)
        self._wrap(FILE_CHECKS)
        self._record_variables(type(os.environ))

    def _record_variables(self, environ: Any) -> None:
        get, names = environ.__getitem__, environ.__iter__

        def note(name: Any) -> bool:
            if isinstance(name, (str, bytes)) and not isinstance(name, _ListedName):
                self._add_outside("$" + os.fsdecode(name))
            return True

        def recorded_get(mapping: Any, name: Any) -> Any:
            note(name)
            return get(mapping, name)

        def recorded_names(mapping: Any) -> Iterator[Any]:
            # Several libraries look for their own prefix in this way as they are imported.
            if not self._is_importing_a_library():
                self._add_outside(UNSEEN)
            return (_ListedName(name) if type(name) is str else name for name in names(mapping))

        # When a model reads a variable, dynamo calls a function with this mark and traces no more.
        vars(note)["_dynamo_marked_constant"] = True
        environ.__getitem__, environ.__iter__ = recorded_get, recorded_names

    def expect_own_tests(self) -> None:
        """A team's tests can hand a path to native code, which the stock suites do not."""
        readers, self._has_own_tests = () if self._has_own_tests else NATIVE_READERS, True
        for name in readers:
            with contextlib.suppress(ImportError, AttributeError):  # then no test can call it
                self._wrap([name])

    def drain(self) -> tuple[list[str], list[str], list[str], list[str]]:
        """The paths, listed folders, programs and outside inputs since the last call."""
        logs = self._paths, self._listed, self._programs, self._outside
        paths, listed, programs, outside = map(sorted, logs)
        for log in (*logs, self.inspected):
            log.clear()
        return paths, listed, programs, outside

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """Records every import, even one that fails or uses bytecode. Never finds a module."""
        if name.startswith("multiprocessing.popen_"):  # its spawn raises no audit event
            self._programs.add(name)
        leaf = name.rpartition(".")[2]
        for folder in sys.path if path is None else path:
            for ending in ("", ".py", "/__init__.py"):
                self._add_as_named(os.path.abspath(f"{folder or '.'}/{leaf}{ending}"))  # noqa: PTH100

    def _add(self, path: object, is_listing: bool = False) -> None:
        """A path counts under its own name, and under the one that its links lead to."""
        if not isinstance(path, (str, bytes, os.PathLike)) or self._is_resolving.get():
            return
        absolute = os.path.abspath(os.fsdecode(path))  # noqa: PTH100 - it must keep its links
        self._add_as_named(absolute, is_listing)
        if not (absolute.startswith(self._installed) or "/__pycache__/" in absolute):
            token = self._is_resolving.set(True)
            with contextlib.suppress(ValueError):  # the call itself will refuse such a path
                self._add_as_named(os.path.realpath(os.fsdecode(path)), is_listing)
            self._is_resolving.reset(token)

    def _add_entries(self, folder: Any) -> None:
        """An entry of `scandir` tells its file's size and time, and raises no event."""
        with contextlib.suppress(OSError, TypeError):
            if (path := Path(folder)).resolve().as_posix().startswith(self._watched):
                self._add_each(list(path.iterdir()))

    def _may_be_an_input(self, path: object) -> bool:
        """Most checks are of installed files, and this spares them a walk of the stack."""
        if isinstance(path, str):
            return ".." in path or not (path.startswith(self._installed) or path in self._above)
        return isinstance(path, (bytes, os.PathLike))

    def _add_each(self, paths: Sequence[object]) -> None:
        for path in paths:
            self._add(path)

    def _add_as_named(self, absolute: str, is_listing: bool = False) -> None:
        folder = absolute.rstrip(os.sep) + os.sep
        if folder.startswith(self._watched):
            (self._listed if is_listing else self._paths).add(absolute)
        elif folder.startswith(self._covered):
            return
        # Resolving a path looks at each folder above it.
        elif is_listing or not any(each.startswith(folder) for each in self._covered):
            self._add_outside(folder if is_listing else absolute)

    def _add_outside(self, name: str) -> None:
        if name not in self._outside and self._is_for_measured_code():
            self._outside.add(name)

    def _is_for_measured_code(self) -> bool:
        """False while pytest or the probe reads something for itself."""
        if threading.current_thread() is not threading.main_thread():
            return True
        files = (code.co_filename for code in _stack())
        if self._has_own_tests:  # Their fixtures and conditions can come from anywhere.
            return not all(map(_is_machinery, files))
        return any(file.startswith(self._measured) for file in files)

    def _is_importing_a_library(self) -> bool:
        importing = next((c.co_filename for c in _stack() if c.co_name == "<module>"), "")
        return bool(INSTALLED.search(importing)) and not importing.startswith(self._watched)

    def _wrap(self, names: Sequence[str]) -> None:
        for name in names:
            owner, _, attribute = name.replace(":", ".").rpartition(".")
            setattr(pkgutil.resolve_name(owner), attribute, self._recording(name))

    def _recording(self, name: str) -> Callable[..., Any]:
        function = pkgutil.resolve_name(name)

        @functools.wraps(function)
        def recorded(*arguments: Any, **keywords: Any) -> Any:
            paths = [*arguments, *keywords.values()]
            try:
                result = function(*arguments, **keywords)
            except Exception:
                self._add_each(paths)
                raise
            if not (paths := [each for each in paths if self._may_be_an_input(each)]):
                return result
            # pytest looks at each file beside the tests, and opens those whose content matters.
            if not self._is_resolving.get() and self._is_for_measured_code():
                self._add_each(paths)
            return result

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
        elif event == "exec":  # a module that has bytecode runs without its source being opened
            file = getattr(arguments[0], "co_filename", "")
            self._add(file if os.sep in file and file.endswith(".py") else None)
        elif event in OPENINGS:
            self._add(arguments[0])
            if event == "ctypes.dlopen" and self._has_own_tests and not _is_called_by_known():
                self._outside.add(UNSEEN)  # like a native module
        elif event in SPAWNS:
            self._on_spawn(event, arguments)
        # The import system lists every package, but uses only the names that find_spec saw.
        elif event in LISTINGS and sys._getframe(2).f_code.co_name != "_fill_cache":
            self._add(arguments[0] or ".", is_listing=True)
            if event == "os.scandir" and self._has_own_tests and self._is_for_measured_code():
                self._add_entries(arguments[0] or ".")
        elif event in UNSEEN_SOURCES:
            self._outside.add(UNSEEN)
        elif event == "import" and arguments[1] and self._has_own_tests:  # a native module
            self._outside.update({UNSEEN} if arguments[0].split(".")[0] not in KNOWN_NATIVE else ())

    def _on_spawn(self, event: str, arguments: tuple[Any, ...]) -> None:
        program = str(arguments[0]) if arguments else "fork"
        if event == "os.fork" and sys._getframe(3).f_code.co_filename == str(PROBE / "forks.py"):
            return
        # Arm's tests look for their simulators by trying to start them.
        is_on_our_path = event == "subprocess.Popen" and arguments[3] is None
        if is_on_our_path and os.sep not in program and not shutil.which(program):
            return
        if Path(program).name not in TRANSPARENT_PROGRAMS:
            self._programs.add(Path(program).name)
        elif isinstance(arguments[1], (list, tuple)):
            for argument in arguments[1][1:]:
                self._add(argument if os.sep in str(argument) else None)


def _prefixes(*folders: str) -> tuple[str, ...]:
    return tuple(folder + os.sep for folder in folders)


@functools.cache
def _is_machinery(file: str) -> bool:
    is_standard = file.startswith(f"{sys.base_prefix}/lib") and not INSTALLED.search(file)
    return is_standard or bool(MACHINERY.search(file))


def _is_called_by_known() -> bool:
    """torch looks for a GPU's libraries as it goes. `load_library` loads whatever it is given."""
    callers = (code for code in _stack() if not _is_machinery(code.co_filename))
    file = next((code.co_filename for code in callers if code.co_name != "load_library"), "")
    package = re.search(r"/(?:site|dist-packages|site-packages)/(\w+)", file)
    return bool(package and package[1] in KNOWN_NATIVE)


def _stack() -> Iterator[CodeType]:
    """`traceback.walk_stack` also finds each line's number, which is slow in a long module."""
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame.f_code
        frame = frame.f_back
