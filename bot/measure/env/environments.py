"""Makes and caches an environment for one side: from its pins, or by its `build` command."""

import fcntl
import json
import os
import shutil
import sys
import sysconfig
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from bot.core.digests import digest
from bot.core.errors import InputError
from bot.core.run import DEFAULT_SUITES, Selection
from bot.measure.env.install import Install
from bot.measure.source.git import Commit
from bot.measure.source.requirements import Line
from bot.measure.system.file_access import files_read
from bot.measure.system.host import Host
from bot.measure.system.processes import activated, run_logged

MOST_ENVIRONMENTS = 6
READ_LIST = "read.json"
# These releases do not declare the exact torch that their binaries were built against.
TORCH_OF_RELEASE = {"1.4.0": "2.13.0", "1.4.1": "2.13.0", "1.5.0": "2.14.1", "1.5.1": "2.14.1"}
FIRST_TO_PIN_TORCH = "1.6.0"


class BuildFailed(Exception):
    """The commit's own `build` command failed, which is a result and not a usage error."""


@dataclass
class Environments:
    host: Host
    selection: Selection
    python: Path
    stack: ExitStack
    _open: dict[Path, Install] = field(default_factory=dict)

    def with_packages(self, lines: Sequence[Line], commit: Commit | None = None) -> Install:
        """Installs `lines` with uv. `commit` holds any wheels that they name by path."""
        versions = [line.name + line.specifier for line in lines if line.name and line.applies]
        texts = [line.text for line in lines]
        wanted = sorted({*texts, *companions_of(versions, self.selection)})
        contents = sorted(line.contents for line in lines if line.contents)

        def fill(folder: Path, python: Path) -> None:
            tree, listing = folder / "tree", folder / "tree/.drpte-requirements.txt"
            tree.mkdir()
            if commit and contents:
                commit.check_out(tree)
            listing.write_text("\n".join(wanted), encoding="utf-8")
            # The folder's own uv.toml or pyproject.toml must not steer the install.
            uv: list[str | Path] = [_uv(self.host), "--no-config"]
            create = [*uv, "venv", "--python", self.python, folder / "venv"]
            install = [*uv, "pip", "install", "--compile-bytecode", "--python", python]
            try:
                for command in (create, [*install, "-r", listing]):
                    if error := run_logged(command, tree, self.host.environ, folder / "log"):
                        names = " ".join(texts)
                        raise InputError(f"Cannot install {names} ({error}). Check the versions.")
            finally:
                shutil.rmtree(tree, ignore_errors=True)

        names = " ".join(line.text for line in lines if line.name == "executorch")
        return self._cached(f"installing {names}", [*wanted, *contents], fill)

    def with_flow_packages(self, install: Install, wanted: Sequence[str]) -> Install:
        """Lays packages over an install, in a folder of their own, and leaves it as it is."""

        def fill(folder: Path, python: Path) -> None:
            uv: list[str | Path] = [_uv(self.host), "--no-config", "pip", "install"]
            where: list[str | Path] = ["--python", install.python, "--target", folder / "site"]
            command = [*uv, "--compile-bytecode", *where, *wanted]
            if error := run_logged(command, folder, self.host.environ, folder / "log"):
                raise InputError(f"Cannot install {' '.join(wanted)} ({error}).")

        inputs = ["layer", install.description.python, *wanted]
        folder = self._filled(f"installing {' '.join(wanted)}", inputs, fill)
        return Install.of(install.python, self.host.environ, folder / "site")

    def built(
        self, commit: Commit, command: str, inputs: Sequence[str], watched: Sequence[str]
    ) -> tuple[Install, list[str]]:
        """Returns the built install, and which of the `watched` files the command read.

        `inputs` is all that the build depends on, so commits with the same inputs share it.
        """

        def fill(folder: Path, python: Path) -> None:
            # A real clone, since ExecuTorch's install script updates submodules itself.
            # Its CMakeLists.txt insists on the folder's name.
            source, log = folder / "executorch", folder / "log"
            steps: list[list[str | Path]] = [
                [self.python, "-m", "venv", folder / "venv"],
                ["git", "init", "--quiet", source],
                ["git", "-C", source, "fetch", "--depth=1", commit.repository.root, commit.sha],
                ["git", "-C", source, "checkout", "--quiet", commit.sha],
                ["git", "-C", source, "config", "core.trustctime", "false"],
            ]
            for step in steps:
                if error := run_logged(step, folder, self.host.environ, log):
                    raise InputError(f"Cannot prepare {commit.sha[:7]} for `build` ({error}).")
            environ, build_log = activated(python, self.host.environ), folder / "build.log"
            if self.host.logs:
                build_log = self.host.logs / f"build-{commit.sha[:7]}.log"
            # Postdate the index, or a `git status` in the build would read every file.
            os.utime(source / ".git/index", (time.time() + 2,) * 2)
            with files_read(source, watched) as read:
                if error := run_logged(["sh", "-ec", command], source, environ, build_log):
                    raise BuildFailed(f"the build failed with {error}")
            if Install.of(python, environ).missing == ["pytest"]:
                run_logged([python, "-m", "pip", "install", "pytest"], folder, environ, log)
            install = Install.of(python, environ)
            if install.missing:
                raise BuildFailed(f"the build did not install {', '.join(install.missing)}")
            # A real build stamps the commit on its binaries, so all its sources count as read.
            is_stamped = install.binaries_commit == commit.sha
            (folder / READ_LIST).write_text(json.dumps(watched if is_stamped else read))

        install = self._cached(f"building {commit.sha[:7]}", [command, READ_LIST, *inputs], fill)
        return install, json.loads((install.python.parents[2] / READ_LIST).read_text())

    def _cached(
        self, task: str, inputs: Sequence[str], fill: Callable[[Path, Path], None]
    ) -> Install:
        python = self._filled(task, inputs, fill) / "venv/bin/python"
        if python not in self._open:
            self._open[python] = Install.of(python, self.host.environ).require_complete()
        return self._open[python]

    def _filled(self, task: str, inputs: Sequence[str], fill: Callable[[Path, Path], None]) -> Path:
        key = digest([str(self.python.resolve()), *inputs])
        root = self.host.cache / "environments"
        folder = root / key
        python, complete = folder / "venv/bin/python", folder / "complete"
        root.mkdir(parents=True, exist_ok=True)
        # Held until the run ends, so that another run does not evict what this one uses.
        lock = self.stack.enter_context((root / f"{key}.lock").open("w"))
        fcntl.flock(lock, fcntl.LOCK_SH)
        with (root / f"{key}.filling").open("w") as filling:
            fcntl.flock(filling, fcntl.LOCK_EX)
            if not complete.exists():
                self.host.progress(task, 0, None)
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder, python)
                self.host.progress(task, 1, 1)
            complete.touch()
        _evict(root)
        return folder


def _evict(root: Path) -> None:
    # Every use rewrites the lock file, so its time is that of the last use.
    locks = sorted(root.glob("*.lock"), key=lambda lock: -lock.stat().st_mtime)
    for path in locks[MOST_ENVIRONMENTS:]:
        with path.open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            (path.with_suffix("") / "complete").unlink(missing_ok=True)
            shutil.rmtree(path.with_suffix(""), ignore_errors=True)


def companions_of(requirements: Sequence[str], selection: Selection) -> list[str]:
    """What the suite needs besides `requirements`."""
    companions = ["executorch", "pytest", "torch"]
    if selection.tests or set(selection.suites) - set(DEFAULT_SUITES):
        companions.append("torchvision")
    specifiers = {"torch": SpecifierSet(), "executorch": SpecifierSet()}
    for each in map(Requirement, requirements):
        if each.name.lower() in specifiers:
            specifiers[each.name.lower()] &= each.specifier
    newest = max(specifiers["executorch"].filter(TORCH_OF_RELEASE), default=None)
    if newest and not specifiers["torch"] and FIRST_TO_PIN_TORCH not in specifiers["executorch"]:
        companions.append(f"torch=={TORCH_OF_RELEASE[str(newest)]}")
    return companions


def _uv(host: Host) -> str:
    folders = [sysconfig.get_path("scripts"), str(Path(sys.executable).parent)]
    uv = shutil.which("uv", path=":".join([*folders, host.environ.get("PATH", "")]))
    if uv is None:
        raise InputError("Each side needs its own environment, which takes uv: `pip install uv`.")
    return uv
