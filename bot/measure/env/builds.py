"""Gives a commit its environment by the repository's own `build` command, once."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from bot.core.digests import digest
from bot.core.errors import InputError
from bot.core.settings import Settings
from bot.diff.git import Commit
from bot.diff.native import native_files, native_inputs
from bot.diff.package_layout import layout_of
from bot.diff.paths import COMPILED
from bot.diff.pins.wanted import pins_of
from bot.measure.env.build_indexes import build_environ
from bot.measure.env.build_inputs import surroundings, unclassified
from bot.measure.env.build_log import first_error, progress_of
from bot.measure.env.compiler_cache import has_ccache, with_compiler_cache
from bot.measure.env.environments import Environments
from bot.measure.env.install import Install
from bot.measure.env.name_owners import require_own_packages
from bot.measure.env.shared_packages import install_inputs, link_packages, overwritten
from bot.measure.env.store import COMPLETE, PYTHON
from bot.measure.env.target import Target
from bot.system.file_access import files_read
from bot.system.processes import activated, run_logged, run_to_end, with_last_lines

SOURCE = "executorch"  # ExecuTorch's CMakeLists.txt insists on its folder's name
RECORD, FAILED = "build.json", "failed"
NO_CCACHE = "`build` had no compiler cache. Install `ccache`, and rebuilds take far less time."


class BuildFailed(Exception):
    """The commit's own `build` command failed, which is a result and not a usage error."""


class BuildRecord(msgspec.Struct):
    """A finished build keeps this in its folder."""

    packages: str  # a digest of all that decided its Python packages
    inputs: str  # a digest of that, and of all else that it is known to depend on
    others: dict[str, str]  # the other files that it read, with their digests
    read: Sequence[str]  # which of its native files and its pins' files it read


class Build:
    def __init__(
        self, commit: Commit, twin: Commit, settings: Settings, environments: Environments
    ) -> None:
        """`twin` is a commit with the same native code but for comments, which shares its build."""
        host, user, flows = environments.host, environments.user, environments.selection.flows
        self.commit, self.host, self.user, self.active = commit, host, user, environments.active
        self.command, self.seconds = settings.build_for(flows), settings.build_timeout
        self.store = replace(environments.store, root=host.builds or host.cache / "builds")
        # What an application's build reads is unknown, so its whole tree counts.
        sources = native_inputs(twin, flows) if layout_of(commit) else {"": commit.tree}
        installs = {p: sources.get(p, d) for p, d in install_inputs(commit, self.command).items()}
        # An environment holds its own path, so it cannot be used from another.
        self.packages = digest(
            map(repr, [self.store.root, user.identity(), self.command, installs])
        )
        steering = surroundings(commit, self.command, host.environ)
        self.inputs = digest([self.packages, repr(sources), *steering])
        self.others, self.task = unclassified(commit), f"building {commit.sha[:7]}"

    def target(self) -> Target:
        """A side whose build fails is given the active environment, in which nothing runs."""
        commit, others = self.commit, self.others.items()
        fitting = self._finished(lambda b: b.inputs == self.inputs and b.others.items() <= others)
        key = fitting.name if fitting else digest([self.inputs, *map(" ".join, others)])
        folder = self.store.root / key
        try:
            if (folder / FAILED).exists():  # Another job built it for us.
                raise BuildFailed((folder / FAILED).read_text(encoding="utf-8"))
            read = _record_of(self.store.filled(key, self.task, self._fill)).read
        except BuildFailed as error:
            unbuilt = Target.of(commit, self.active)
            return replace(unbuilt, build_error=str(error), build_folder=folder)
        # In ExecuTorch, a `build` that only installs a wheel has compiled nothing of the commit.
        compiles = not layout_of(commit) or any(map(COMPILED.search, read))
        install = Install.of(folder / PYTHON, self.host.environ).require_complete()
        read = pins_of(commit).files if layout_of(commit) and compiles else read
        notes = () if has_ccache(self.host.environ) else (NO_CCACHE,)
        target = Target.of(commit, install, read)
        return replace(target, built=compiles, build_folder=folder, notes=notes)

    def _fill(self, folder: Path) -> None:
        packages, unshared = self.packages, self.store.root / f"{self.packages}.unshared"
        donor = None if unshared.exists() else self._finished(lambda b: b.packages == packages)
        linked = self._prepare(folder, donor)
        try:
            (folder / RECORD).write_bytes(msgspec.json.encode(self._compile(folder)))
        finally:
            if donor and (file := overwritten(linked)):
                (donor / COMPLETE).unlink()
                unshared.touch()
                raise InputError(
                    f"`build` wrote into {file.name}, which an earlier build shared. "
                    "Run again: they will no longer share packages."
                )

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
        linked = link_packages(donor / "venv", venv) if donor else {}
        if not (venv / "bin/pip").exists():
            run(venv / "bin/python", "-m", "ensurepip", "--default-pip")
        for step in _cloning(self.commit, folder / SOURCE):
            run(*step)
        # Postdate the index, or a `git status` in the build would read every file.
        os.utime(folder / SOURCE / ".git/index", (time.time() + 2,) * 2)
        return linked

    def _compile(self, folder: Path) -> BuildRecord:
        commit, others, pins = self.commit, self.others, pins_of(self.commit)
        watched, lines = [*pins.files, *native_files(commit)], pins.requirements
        source, python = folder / SOURCE, folder / PYTHON
        environ = self.store.stack.enter_context(build_environ(self.user, lines, source))
        environ = with_compiler_cache(activated(python, environ), folder, commit)
        log = (self.host.logs or folder) / f"build-{commit.sha[:7]}.log"
        log.unlink(missing_ok=True)

        def report() -> None:
            self.host.progress(self.task, *progress_of(log))

        with files_read(source, [*watched, *others], others.keys() - {*watched}) as read:
            command = ["sh", "-ec", self.command]
            failure, output = run_to_end(command, source, environ, log, self.seconds, report)
        if failure.startswith("no result"):
            raise BuildFailed(f"the build had {failure}. `build_timeout` sets that limit.")
        if failure:
            if error := first_error(log, source):
                raise BuildFailed(f"the build failed: {error}")
            raise BuildFailed(f"the build failed with {with_last_lines(failure, output)}")
        require_own_packages(folder, lines, self.user)
        if Install.of(python, environ).missing == ["pytest"]:
            run_logged([python, "-m", "pip", "install", "pytest"], folder, environ, folder / "log")
        install = Install.of(python, environ)
        if install.missing:
            raise BuildFailed(f"the build did not install {', '.join(install.missing)}")
        # A real build stamps the commit on its binaries, so all its sources count as read.
        is_stamped = install.binaries_commit == commit.sha
        # If nothing was read, the disk may keep no access times.
        used = {path: others[path] for path in others if path in read or not read}
        compiled = watched if is_stamped else sorted({*watched} & read)
        return BuildRecord(self.packages, self.inputs, used, compiled)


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
