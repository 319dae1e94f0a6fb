"""Makes and caches an environment for one side, from packages."""

import logging
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from bot.core.digests import digest
from bot.core.errors import InputError
from bot.core.run import DEFAULT_SUITES, Selection
from bot.diff.git import Commit
from bot.diff.pins.requirements import Line
from bot.measure.env import indexes
from bot.measure.env.install import Install
from bot.measure.env.store import Store
from bot.system.host import Host
from bot.system.processes import run_logged
from bot.system.redaction import without_passwords

# These releases do not declare the exact torch that their binaries were built against.
TORCH_OF_RELEASE = {"1.4.0": "2.13.0", "1.4.1": "2.13.0", "1.5.0": "2.14.1", "1.5.1": "2.14.1"}
FIRST_TO_PIN_TORCH = "1.6.0"
FOLDER = "environments"

logger = logging.getLogger(__name__)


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
        texts = [line.text for line in lines if not line.option]
        wanted = sorted({*texts, *companions_of(versions, self.selection)})
        contents = sorted(line.contents for line in lines if line.contents)
        options = sorted(f"{line.rank} {line.text}" for line in lines if line.option)
        indexes.require_index_secrets(lines, self.host.environ)
        attempts = [indexes.uv_environ(lines, self.host.environ)]
        if self.host.may_install and indexes.can_take_cpu_torch(lines, self.selection, attempts[0]):
            # The default build is the second choice: that index can be out of reach, or lack it.
            attempts.insert(0, attempts[0] | {indexes.TORCH_BACKEND: "cpu"})
            options.append("cpu")

        def fill(folder: Path, python: Path) -> None:
            tree, listing = folder / "tree", folder / "tree/.drpte-requirements.txt"
            tree.mkdir()
            if commit and contents:
                commit.check_out(tree)
            listing.write_text("\n".join(wanted), encoding="utf-8")
            # uv is told the commit's indexes, and nothing else in its TOML files may steer it.
            uv: list[str | Path] = [_uv(self.host), "--no-config"]
            create = [*uv, "venv", "--python", self.python, folder / "venv"]
            install = [*uv, "pip", "install", "--compile-bytecode", "--python", python]
            install += ["-r", listing, *indexes.write_source_files(lines, folder)]
            try:
                error = run_logged(create, tree, self.host.environ, folder / "log")
                for environ in () if error else attempts:
                    if not (error := run_logged(install, tree, environ, folder / "log")):
                        return
                    logger.warning("uv failed: %s", error)
                asked = without_passwords(" ".join(texts))
                raise InputError(f"Cannot install {asked} ({error}). Check the versions.")
            finally:
                shutil.rmtree(tree, ignore_errors=True)

        names = " ".join(line.text for line in lines if line.name == "executorch")
        return self._cached(f"installing {names}", [*wanted, *contents, *options], fill)

    def with_release(self, version: str) -> Install:
        return self.with_packages([Line(f"executorch=={version}", "executorch", f"=={version}")])

    def with_flow_packages(self, install: Install, wanted: Sequence[str]) -> Install:
        """Lays packages over an install, in a folder of their own, and leaves it as it is."""

        def fill(folder: Path, python: Path) -> None:
            uv: list[str | Path] = [_uv(self.host), "--no-config", "pip", "install"]
            where: list[str | Path] = ["--python", install.python, "--target", folder / "site"]
            command = [*uv, "--compile-bytecode", *where, *wanted]
            environ = indexes.uv_environ((), self.host.environ)
            if error := run_logged(command, folder, environ, folder / "log"):
                raise InputError(f"Cannot install {' '.join(wanted)} ({error}).")

        inputs = ["layer", install.description.python, *wanted]
        folder = self._filled(f"installing {' '.join(wanted)}", inputs, fill)
        return Install.of(install.python, self.host.environ, folder / "site")

    def newest_release_below(self, bound: str) -> str:
        """Asks the package index. Empty if it cannot be reached."""
        command = [_uv(self.host), "--no-config", "pip", "compile", "--no-deps", "--quiet", "-"]
        answer = subprocess.run(
            [*command, "--python", str(self.python)],
            input=f"executorch<{bound}",
            capture_output=True,
            text=True,
            env=indexes.uv_environ((), self.host.environ),
        )
        found = re.search(r"(?m)^executorch==(\S+)", answer.stdout)
        return found[1] if found else ""

    def _cached(
        self, task: str, inputs: Sequence[str], fill: Callable[[Path, Path], None]
    ) -> Install:
        python = self._filled(task, inputs, fill) / "venv/bin/python"
        if python not in self._open:
            self._open[python] = Install.of(python, self.host.environ).require_complete()
        return self._open[python]

    def _filled(self, task: str, inputs: Sequence[str], fill: Callable[[Path, Path], None]) -> Path:
        store = Store(self.host.cache / FOLDER, self.host.progress, self.stack)
        return store.filled(digest([str(self.python.resolve()), *inputs]), task, fill)


def companions_of(requirements: Sequence[str], selection: Selection) -> list[str]:
    """What the suite needs besides `requirements`."""
    companions = ["executorch", "pytest", "torch"]
    if selection.tests or selection.export or set(selection.suites) - set(DEFAULT_SUITES):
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
