"""Gives a commit its environment by the repository's own `build` command, once."""

import os
import time
from collections.abc import Mapping, Sequence, Set
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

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
from bot.measure.env.store import COMPLETE, Store
from bot.measure.env.user_indexes import UserIndexes
from bot.system.file_access import files_read
from bot.system.host import Host
from bot.system.processes import activated, run_logged, run_to_end

SOURCE = "executorch"  # ExecuTorch's CMakeLists.txt insists on its folder's name
READ_LIST, PACKAGES_KEY, FAILED = "read.json", "packages.key", "failed"
DEPENDENCIES = "dependencies.json"


class BuildFailed(Exception):
    """The commit's own `build` command failed, which is a result and not a usage error."""

    def __init__(self, words: str, folder: Path) -> None:
        super().__init__(words)
        self.folder = folder


class Recipe(NamedTuple):
    command: str
    seconds: float
    installs: Sequence[str]  # all that decides its Python packages
    inputs: Sequence[str]  # all else that it depends on. Commits with the same share one build
    lines: Sequence[Line]  # what the commit asks to have installed


class Built(NamedTuple):
    install: Install
    read: list[str]  # which of the watched files the command read
    folder: Path


@dataclass
class Builds:
    host: Host
    indexes: UserIndexes
    stack: ExitStack

    @property
    def _store(self) -> Store:
        return Store(self.host.builds or self.host.cache / "builds", self.host.progress, self.stack)

    def of(self, commit: Commit, recipe: Recipe, watched: Sequence[str]) -> Built:
        # An environment holds its own path, so it cannot be used from another.
        place = [str(self.indexes.python.resolve()), str(self._store.root)]
        packages = digest([*place, self.indexes.identity(), recipe.command, *recipe.installs])
        steering = surroundings(commit, recipe.command, self.host.environ)
        inputs, others = digest([packages, *recipe.inputs, *steering]), unclassified(commit)
        key = self._fitting(inputs, others) or digest([inputs, *map(" ".join, others.items())])
        task = f"building {commit.sha[:7]}"
        if (verdict := self._store.root / key / FAILED).exists():  # from a job that built for us
            raise BuildFailed(verdict.read_text(encoding="utf-8"), verdict.parent)

        def fill(folder: Path, python: Path) -> None:
            donor = self._donor(packages)
            linked = self._prepare(commit, folder, donor)
            try:
                read, used = self._compile(commit, recipe, watched, others, folder, task)
            finally:
                if donor and (file := shared_packages.overwritten(linked)):
                    (donor / COMPLETE).unlink()
                    (self._store.root / f"{packages}.unshared").touch()
                    raise InputError(
                        f"`build` wrote into {file.name}, which an earlier build shared. "
                        "Run again: they will no longer share packages."
                    )
            (folder / READ_LIST).write_bytes(msgspec.json.encode(read))
            dependencies = inputs, {path: others[path] for path in used}
            (folder / DEPENDENCIES).write_bytes(msgspec.json.encode(dependencies))
            (folder / PACKAGES_KEY).write_text(packages)

        folder = self._store.filled(key, task, fill)
        install = Install.of(folder / "venv/bin/python", self.host.environ).require_complete()
        return Built(install, msgspec.json.decode((folder / READ_LIST).read_bytes()), folder)

    def _fitting(self, inputs: str, others: Mapping[str, str]) -> str:
        """The key of a finished build with those inputs, which read no other file that differs."""
        for file in sorted(self._store.root.glob(f"*/{DEPENDENCIES}")):
            with suppress(OSError, msgspec.DecodeError):  # it is being written or evicted
                known, read = msgspec.json.decode(file.read_bytes())
                fits = known == inputs and read.items() <= others.items()
                if fits and (self._store.held(file.parent.name) / COMPLETE).exists():
                    return file.parent.name
        return ""

    def _donor(self, packages: str) -> Path | None:
        """A finished build that was asked for the same packages."""
        store = self._store
        if (store.root / f"{packages}.unshared").exists():
            return None
        for file in sorted(store.root.glob(f"*/{PACKAGES_KEY}")):
            if file.read_text() == packages and (store.held(file.parent.name) / COMPLETE).exists():
                return file.parent
        return None

    def _prepare(self, commit: Commit, folder: Path, donor: Path | None) -> dict[Path, int]:
        """Returns the files that it shares with the donor."""

        def run(*step: str | Path) -> None:
            if error := run_logged(step, folder, self.host.environ, folder / "log"):
                raise InputError(f"Cannot prepare {commit.sha[:7]} for `build` ({error}).")

        venv = folder / "venv"
        run(self.indexes.python, "-m", "venv", "--without-pip", venv)
        linked = shared_packages.link_packages(donor / "venv", venv) if donor else {}
        if not (venv / "bin/pip").exists():
            run(venv / "bin/python", "-m", "ensurepip", "--default-pip")
        for step in _cloning(commit, folder / SOURCE):
            run(*step)
        # Postdate the index, or a `git status` in the build would read every file.
        os.utime(folder / SOURCE / ".git/index", (time.time() + 2,) * 2)
        return linked

    def _compile(
        self,
        commit: Commit,
        recipe: Recipe,
        watched: Sequence[str],
        others: Mapping[str, str],
        folder: Path,
        task: str,
    ) -> tuple[Sequence[str], Set[str]]:
        """Returns which of the watched files it read, and which of the others."""
        source, python = folder / SOURCE, folder / "venv/bin/python"
        environ = self.stack.enter_context(build_environ(self.indexes, recipe.lines, source))
        environ = with_compiler_cache(activated(python, environ), folder, commit)
        log = (self.host.logs or folder) / f"build-{commit.sha[:7]}.log"
        log.unlink(missing_ok=True)

        def report() -> None:
            self.host.progress(task, *progress_of(log))

        with files_read(source, [*watched, *others], others.keys() - {*watched}) as read:
            command = ["sh", "-ec", recipe.command]
            failure, output = run_to_end(command, source, environ, log, recipe.seconds, report)
        if failure.startswith("no result"):
            raise BuildFailed(f"the build had {failure}. `build_timeout` sets that limit.", folder)
        if failure:
            last_lines = "\n".join(line[:1000] for line in output.splitlines()[-4:])
            error = first_error(log, source)
            words = f"the build failed: {error}" if error else f"the build failed with {failure}"
            raise BuildFailed(words if error or not output else f"{words}: {last_lines}", folder)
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


def _cloning(commit: Commit, folder: Path) -> list[list[str | Path]]:
    """Real clones, since an install script may update submodules. Fetched ones need no network."""
    git: list[str | Path] = ["git", "-C", folder]
    steps: list[list[str | Path]] = [
        ["git", "init", "--quiet", folder],
        [
            *git,
            "-c",
            "pack.compression=0",
            "fetch",
            "--depth=1",
            commit.repository.root,
            commit.sha,
        ],
        [*git, *commit.repository.lfs_options(), "checkout", "--quiet", commit.sha],
        [*git, "config", "core.trustctime", "false"],
    ]
    for path, submodule in commit.submodules().items():
        steps += _cloning(submodule, folder / path) if submodule else []
    return steps
