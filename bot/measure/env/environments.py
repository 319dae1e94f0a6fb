"""Makes and caches an environment for one side, from packages."""

import logging
import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from bot.core.digests import digest
from bot.core.errors import InputError
from bot.core.run import SMALL_SUITES, Selection
from bot.diff.git import Commit
from bot.diff.pins.requirements import Line, requirement
from bot.measure.env import indexes
from bot.measure.env.install import NEEDED, Install
from bot.measure.env.name_owners import require_own_packages
from bot.measure.env.releases import torch_series_for
from bot.measure.env.store import PYTHON, Store
from bot.measure.env.user_indexes import UserIndexes
from bot.system.host import Host
from bot.system.processes import end_of, run_logged
from bot.system.redaction import without_passwords

FOLDER = "environments"
SITE_PACKAGES = "lib/*/site-packages"
TREE = "tree"  # uv starts in this folder, which holds the commit while it installs from it.

logger = logging.getLogger(__name__)


class Environments:
    def __init__(self, host: Host, selection: Selection, python: Path, stack: ExitStack) -> None:
        self.host, self.selection, self.user = host, selection, UserIndexes(python, host.environ)
        self.store = Store(host.cache / FOLDER, host.progress, stack)
        self.active = Install.of(python, host.environ)

    def with_packages(self, lines: Sequence[Line], commit: Commit | None = None) -> Install:
        """Installs `lines` with uv. `commit` holds any wheels that they name by path."""
        indexes.require_index_secrets(lines, self.host.environ)
        wanted = [*lines, *map(requirement, companions_of(self.selection))]

        def fill(folder: Path) -> None:
            (folder / TREE).mkdir()
            create = [*self.user.uv(), "venv", "--python", self.user.python, folder / "venv"]
            try:
                if commit and any(line.contents for line in lines):
                    commit.check_out(folder / TREE)
                error = run_logged(create, folder, self.user.environ, folder / "log")
                if error := error or self._install_with_its_torch(wanted, folder):
                    asked = without_passwords(" ".join(ln.text for ln in lines if not ln.option))
                    raise InputError(f"Cannot install {asked} ({error}). Check the versions.")
                require_own_packages(folder, lines, self.user)
            finally:
                shutil.rmtree(folder / TREE, ignore_errors=True)

        names = " ".join(line.text for line in lines if line.name == "executorch")
        inputs = [f"{line.text} {line.contents}" for line in wanted]
        inputs += ["cpu"] if self._takes_cpu_torch(lines) else []
        folder = self._filled(f"installing {names}", inputs, fill)
        return Install.of(folder / PYTHON, self.host.environ).require_complete()

    def with_release(self, version: str) -> Install:
        return self.with_packages([requirement("executorch", f"=={version}")])

    def with_flow_packages(self, install: Install, wanted: Sequence[str]) -> Install:
        """Lays packages over an install, in a folder of their own, and leaves it as it is."""

        def fill(folder: Path) -> None:
            (folder / TREE).mkdir()
            (folder / "lib").mkdir()
            (folder / "lib64").symlink_to("lib")  # Some systems put compiled packages there.
            # With --target, a script would overwrite the program that it starts from its own bin/.
            flags = [f"--prefix={folder}", *self.user.flags_for_public_names]
            if error := self._install(
                list(map(Line, wanted)), folder, *flags, python=install.python
            ):
                raise InputError(f"Cannot install {' '.join(wanted)} ({error}).")

        inputs = ["prefix", install.description.python, *wanted]
        folder = self._filled(f"installing {' '.join(wanted)}", inputs, fill)
        return Install.of(install.python, self.host.environ, next(folder.glob(SITE_PACKAGES)))

    def newest_release_below(self, bound: str) -> str:
        """Asks the package index, and returns nothing if it cannot be reached."""
        environ, answer = indexes.uv_environ((), self.user), ""
        with suppress(InputError):
            flags = self.user.flags_for_public_names
            answer = self.user.resolve(f"executorch<{bound}", environ, *flags)
        return "".join(re.findall(r"(?m)^executorch==(\S+)", answer))

    def _install_with_its_torch(self, lines: list[Line], folder: Path) -> str:
        """Returns how uv failed. ExecuTorch comes first, to tell which torch it was built with."""
        first = [line for line in lines if line.name in ("executorch", "")]
        error = self._install(first, folder, "--no-deps", *self.user.flags_for_public_names)
        tried = set()
        while not error:  # The other lines can lead uv to another release, with another torch.
            if (
                series := torch_series_for(Install.of(folder / PYTHON, self.host.environ))
            ) in tried:
                break
            tried.add(series)
            torch = [requirement("torch", "=={}.{}.*".format(*series))] if series else []
            error = self._install_all(lines + torch, folder)
            if error and torch and "No solution found" in end_of(folder / "log"):
                error = self._install_all(lines, folder)  # The pins rule out that torch.
        return error

    def _install_all(self, lines: list[Line], folder: Path) -> str:
        """Only a package that is known to be public may come from a later index than the first."""
        error = self._install(lines, folder)
        public = [line for line in lines if line.name in (*indexes.PUBLIC, "")]
        is_fork = any(line.is_direct and not line.text.startswith("-") for line in public)
        if error and not is_fork and (flags := self.user.flags_for_public_names):
            return self._install(public, folder, *flags) or self._install(lines, folder)
        return error

    def _install(
        self, lines: list[Line], folder: Path, *flags: str, python: Path | None = None
    ) -> str:
        listing = folder / TREE / ".drpte-requirements.txt"
        listing.write_text("\n".join(ln.text for ln in lines if not ln.option), encoding="utf-8")
        command = [*self.user.uv(), "pip", "install", "--compile-bytecode", *flags, "-r", listing]
        command += [
            "--python",
            python or folder / PYTHON,
            *indexes.write_source_files(lines, folder),
        ]
        environ = indexes.uv_environ(lines, self.user)
        if self._takes_cpu_torch(lines):
            for_cpu = environ | {indexes.TORCH_BACKEND: "cpu"}
            if not (error := run_logged(command, listing.parent, for_cpu, folder / "log")):
                return ""
            # The default build is the second choice: that index can be out of reach, or lack it.
            logger.warning("uv failed: %s", error)
        return run_logged(command, listing.parent, environ, folder / "log")

    def _takes_cpu_torch(self, lines: Sequence[Line]) -> bool:
        is_job = self.host.may_install
        return is_job and indexes.can_take_cpu_torch(lines, self.selection, self.user)

    def _filled(self, task: str, inputs: Sequence[str], fill: Callable[[Path], None]) -> Path:
        return self.store.filled(digest([self.user.identity(), *inputs]), task, fill)


def companions_of(selection: Selection) -> list[str]:
    """What the suite needs, whatever the commit asks for."""
    has_own_models = selection.tests or selection.export
    needs_vision = has_own_models or set(selection.suites) - set(SMALL_SUITES)
    return [*NEEDED, "torchvision"] if needs_vision else [*NEEDED]
