"""Gives a commit its environment by the repository's own `build` command, once."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from bot.core.digests import digest
from bot.core.errors import InputError
from bot.diff.git import Commit
from bot.diff.pins.requirements import Line
from bot.measure.env import shared_packages
from bot.measure.env.build_indexes import build_environ
from bot.measure.env.build_inputs import surroundings, unclassified
from bot.measure.env.build_log import first_error, progress_of
from bot.measure.env.compiler_cache import with_compiler_cache
from bot.measure.env.install import Install
from bot.measure.env.name_owners import require_own_packages
from bot.measure.env.store import COMPLETE, PYTHON, Store
from bot.measure.env.user_indexes import UserIndexes
from bot.system.file_access import files_read
from bot.system.host import Host
from bot.system.processes import activated, run_logged, run_to_end

SOURCE = "executorch"  # ExecuTorch's CMakeLists.txt insists on its folder's name
RECORD, FAILED = "build.json", "failed"


class BuildFailed(Exception):
    """The commit's own `build` command failed, which is a result and not a usage error."""

    def __init__(self, words: str, folder: Path) -> None:
        super().__init__(words)
        self.folder = folder


class BuildRecord(msgspec.Struct):
    """A finished build keeps this in its folder."""

    packages: str  # a digest of all that decided its Python packages
    inputs: str  # a digest of that, and of all else that it is known to depend on
    others: dict[str, str]  # the other files that it read, with their digests
    read: Sequence[str]  # which of the watched files it read


@dataclass
class Build:
    commit: Commit
    command: str
    seconds: float
    lines: Sequence[Line]  # what the commit asks to have installed
    watched: Sequence[str]
    host: Host
    user: UserIndexes
    store: Store

    def made(self, installs: Iterable[str], sources: Sequence[str]) -> tuple[Path, Sequence[str]]:
        """Returns its folder, and which of the watched files it read.

        `installs` decide its packages. Commits whose `sources` are the same too share one build.
        """
        # An environment holds its own path, so it cannot be used from another.
        packages = digest([str(self.store.root), self.user.identity(), self.command, *installs])
        steering = surroundings(self.commit, self.command, self.host.environ)
        inputs, others = digest([packages, *sources, *steering]), unclassified(self.commit)
        fitting = self._finished(
            lambda b: b.inputs == inputs and b.others.items() <= others.items()
        )
        key = fitting.name if fitting else digest([inputs, *map(" ".join, others.items())])
        task, unshared = f"building {self.commit.sha[:7]}", self.store.root / f"{packages}.unshared"
        if (verdict := self.store.root / key / FAILED).exists():  # Another job built it for us.
            raise BuildFailed(verdict.read_text(encoding="utf-8"), verdict.parent)

        def fill(folder: Path) -> None:
            donor = None if unshared.exists() else self._finished(lambda b: b.packages == packages)
            linked = self._prepare(folder, donor)
            try:
                read, used = self._compile(others, folder, task)
            finally:
                if donor and (file := shared_packages.overwritten(linked)):
                    (donor / COMPLETE).unlink()
                    unshared.touch()
                    raise InputError(
                        f"`build` wrote into {file.name}, which an earlier build shared. "
                        "Run again: they will no longer share packages."
                    )
            record = BuildRecord(packages, inputs, {path: others[path] for path in used}, read)
            (folder / RECORD).write_bytes(msgspec.json.encode(record))

        folder = self.store.filled(key, task, fill)
        return folder, _record_of(folder).read

    def _finished(self, fits: Callable[[BuildRecord], bool]) -> Path | None:
        for folder in sorted(file.parent for file in self.store.root.glob(f"*/{RECORD}")):
            with suppress(OSError, msgspec.DecodeError):  # It is being written or evicted.
                if fits(_record_of(folder)) and (self.store.held(folder.name) / COMPLETE).exists():
                    return folder
        return None

    def _prepare(self, folder: Path, donor: Path | None) -> dict[Path, int]:
        """Returns the files that it shares with the donor."""

        def run(*step: str | Path) -> None:
            if error := run_logged(step, folder, self.host.environ, folder / "log"):
                raise InputError(f"Cannot prepare {self.commit.sha[:7]} for `build` ({error}).")

        venv = folder / "venv"
        run(self.user.python, "-m", "venv", "--without-pip", venv)
        linked = shared_packages.link_packages(donor / "venv", venv) if donor else {}
        if not (venv / "bin/pip").exists():
            run(venv / "bin/python", "-m", "ensurepip", "--default-pip")
        for step in _cloning(self.commit, folder / SOURCE):
            run(*step)
        # Postdate the index, or a `git status` in the build would read every file.
        os.utime(folder / SOURCE / ".git/index", (time.time() + 2,) * 2)
        return linked

    def _compile(
        self, others: Mapping[str, str], folder: Path, task: str
    ) -> tuple[Sequence[str], Set[str]]:
        """Returns which of the watched files it read, and which of the others."""
        commit, watched = self.commit, self.watched
        source, python = folder / SOURCE, folder / PYTHON
        environ = self.store.stack.enter_context(build_environ(self.user, self.lines, source))
        environ = with_compiler_cache(activated(python, environ), folder, commit)
        log = (self.host.logs or folder) / f"build-{commit.sha[:7]}.log"
        log.unlink(missing_ok=True)

        def report() -> None:
            self.host.progress(task, *progress_of(log))

        with files_read(source, [*watched, *others], others.keys() - {*watched}) as read:
            command = ["sh", "-ec", self.command]
            failure, output = run_to_end(command, source, environ, log, self.seconds, report)
        if failure.startswith("no result"):
            raise BuildFailed(f"the build had {failure}. `build_timeout` sets that limit.", folder)
        if failure:
            last_lines = "\n".join(line[:1000] for line in output.splitlines()[-4:])
            error = first_error(log, source)
            words = f"the build failed: {error}" if error else f"the build failed with {failure}"
            raise BuildFailed(words if error or not output else f"{words}: {last_lines}", folder)
        require_own_packages(folder, self.lines, self.user)
        if Install.of(python, environ).missing == ["pytest"]:
            run_logged([python, "-m", "pip", "install", "pytest"], folder, environ, folder / "log")
        install = Install.of(python, environ)
        if install.missing:
            raise BuildFailed(f"the build did not install {', '.join(install.missing)}", folder)
        # A real build stamps the commit on its binaries, so all its sources count as read.
        is_stamped = install.binaries_commit == commit.sha
        # If nothing was read, the disk may keep no access times.
        used = others.keys() & read if read else others.keys()
        return watched if is_stamped else sorted({*watched} & {*read}), used


def _record_of(folder: Path) -> BuildRecord:
    return msgspec.json.decode((folder / RECORD).read_bytes(), type=BuildRecord)


def _cloning(commit: Commit, folder: Path) -> list[list[str | Path]]:
    """An install script may update submodules, so these are real clones, made with no network."""
    git: list[str | Path] = ["git", "-C", folder]
    fetch = ["-c", "pack.compression=0", "fetch", "--depth=1"]
    steps: list[list[str | Path]] = [
        ["git", "init", "--quiet", folder],
        [*git, *fetch, commit.repository.root, commit.sha],
        [*git, *commit.repository.lfs_options(), "checkout", "--quiet", commit.sha],
        [*git, "config", "core.trustctime", "false"],
    ]
    for path, submodule in commit.submodules().items():
        steps += _cloning(submodule, folder / path) if submodule else []
    return steps
