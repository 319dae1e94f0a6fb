"""Puts one side's files in a scratch folder, for a given way of running its tests."""

import contextlib
import logging
import os
import re
import shutil
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Event

from bot.backends import backends_of
from bot.core.errors import InputError
from bot.core.run import LLM_SUITE, SEARCH_SUITE, STOCK_SUITES, Gap, Run, Selection
from bot.core.shards import ShardPlan
from bot.diff.git import Commit
from bot.measure.env.install import PACKAGE, PROBE_FOLDER
from bot.measure.env.overlay import lay_over
from bot.measure.env.target import Target
from bot.measure.side.suites import Suite
from bot.probe.protocol import Kit
from bot.system.host import Host
from bot.system.processes import activated
from bot.system.redaction import Redactor


@dataclass(frozen=True)
class Tuning:
    """The choices of a command line that the settings do not hold."""

    jobs: int | None = None  # None: as many as the cores and memory allow
    fresh: bool = False
    shortcuts: bool = True
    pdb: bool = False  # stop in a debugger at the head's first failure
    shards: ShardPlan | None = None
    shard: int = 1
    ends_at_a_finding: bool = False  # whether the search does


DEFAULT_TUNING = Tuning()


@dataclass(frozen=True)
class SuiteSetup:
    selection: Selection
    definitions: Mapping[str, str]  # a team's own flows, as "module:NAME"
    seed: int
    timeout: float
    tuning: Tuning
    times_every_case: bool = False  # as when the sides run on other binaries
    evaluate: str = ""  # the command that scores what `export` wrote
    stop: Event = field(default_factory=Event)  # set by Ctrl-C, for both sides


logger = logging.getLogger(__name__)

SUITE_FOLDER = "backends/test/suite"
# The stock suites that come with drpte, each with its folder.
OUR_SUITES = {"composites": "composites", LLM_SUITE: "llm", SEARCH_SUITE: "generated"}


@dataclass(frozen=True)
class Workspace:
    folder: Path
    target: Target
    suites: list[Suite]
    setup: SuiteSetup
    host: Host
    role: str = "head"  # or "base"
    kits: dict[str, Kit] = field(default_factory=dict)  # of the programs kept on disk, by case id

    def __post_init__(self) -> None:
        if self.setup.tuning.pdb and not (sys.stdin and sys.stdin.isatty()):
            raise InputError("--pdb needs a terminal, and standard input is not one.")

    @property
    def terminal(self) -> str:
        """The device on which to debug this side's first failure, if any."""
        is_debugged = self.setup.tuning.pdb and self.role not in ("base", "earlier")
        return os.ttyname(sys.stdin.fileno()) if is_debugged else ""

    def log(self, step: str) -> Path:
        return (self.host.logs or self.folder) / f"{self.role}-{step}.log"

    @cached_property
    def tree(self) -> Path:
        return self.folder / "tree"

    @property
    def probe(self) -> Path:
        return self.folder / "probe/drpte_probe"

    @property
    def code_cache(self) -> Path:
        return self.host.cache / "code"

    @cached_property
    def package(self) -> Path:
        overlay = self.folder / "site/executorch"
        return overlay if self.target.layout else self.target.install.package

    @cached_property
    def needs_tree(self) -> bool:
        """ExecuTorch's stock suites need its package alone, which is far quicker to lay out."""
        return self.target.commit is not None and (
            self.target.layout is None
            or bool(self.setup.selection.export)
            or any(flow in self.setup.definitions for flow in self.setup.selection.flows)
            or any(self.path_of(suite).is_relative_to(self.tree) for suite in self.suites)
        )

    def prepare(self) -> None:
        if self.folder.exists():
            return
        (self.folder / "tmp").mkdir(parents=True)
        logger.debug("Laying out the %s in %s", self.role, self.folder)
        for step in ("suite", "export", "evaluate", "player"):
            with contextlib.suppress(OSError):  # an unwritable log is reported when it is opened
                self.log(step).unlink()
        shutil.copytree(PROBE_FOLDER, self.probe)
        for name in OUR_SUITES.values():
            shutil.copytree(PACKAGE / "suites" / name, self.probe / name)
        commit = self.target.commit
        if commit and self.target.layout:
            lay_over(commit, self.target.layout, self.target.install, self.package)
        if commit and self.needs_tree:
            commit.check_out(self.tree)
        # Left in the working tree, an untracked suite would import its neighbours from there.
        for suite in self.suites:
            if suite.outside and suite.outside != (copy := self.path_of(suite)):
                copy.parent.mkdir(parents=True, exist_ok=True)
                copier = shutil.copytree if suite.outside.is_dir() else shutil.copyfile
                copier(suite.outside, copy)

    @property
    def start_folder(self) -> Path:
        if self.target.commit is None:
            return self.host.repo  # as pytest would: tests and simulators use relative paths
        return self.tree if self.needs_tree else self.folder / "tmp"

    @cached_property
    def own_modules(self) -> list[str]:
        commit = self.target.commit
        return self.target.install.own_modules(commit) if commit and self.needs_tree else []

    def import_roots(self) -> list[Path]:
        """Where a team's own modules are."""
        commit = self.target.commit
        if commit is None:
            has_own_suite = any(suite.name not in STOCK_SUITES for suite in self.suites)
            return [self.host.repo.resolve()] if has_own_suite or self.setup.definitions else []
        if not self.needs_tree:
            return []
        root, install = commit.repository.root, self.target.install
        on_path = [Path(entry).resolve() for entry in install.description.path if entry]
        inside = [each.relative_to(root) for each in on_path if each.is_relative_to(root)]
        folders = [".", "src", *(each.as_posix() for each in inside)]
        folders += [_folder_of(module, commit) for module in self.own_modules]
        roots = [self.tree / each for each in folders if each == "src" or commit.has(each)]
        if self.target.layout:  # ExecuTorch's own src/ holds the package without its binaries
            roots = [each for each in roots if not (each / "executorch").exists()]
        return list(dict.fromkeys(roots))

    def environ(self, *first: Path) -> dict[str, str]:
        layer = self.target.install.layer
        python_path = [*first, self.folder / "site", layer, self.host.environ.get("PYTHONPATH")]
        environ = activated(self.target.install.python, self.host.environ)
        if layer:
            environ["PATH"] = f"{layer.parents[2] / 'bin'}{os.pathsep}{environ['PATH']}"
        for backend in backends_of(self.setup.selection.flows, self.setup.selection.paths):
            environ |= backend.variables
        return {
            **environ,
            "PYTHONPATH": os.pathsep.join(str(entry) for entry in python_path if entry),
            "PYTHONHASHSEED": str(self.setup.seed),
            "PYTHONDONTWRITEBYTECODE": "1",  # the user's environment stays as it is
            "PYTHONUNBUFFERED": "1",  # or a crash would lose the last lines
            "PYTHONFAULTHANDLER": "1",
            "TMPDIR": str(self.folder / "tmp"),
        }

    def path_of(self, suite: Suite) -> Path:
        if suite.name in OUR_SUITES:
            return self.probe / OUR_SUITES[suite.name]
        if suite.name in STOCK_SUITES:
            return self.package / SUITE_FOLDER / suite.name
        if not (self.target.commit and suite.is_in_checkout):
            return suite.outside or self.host.repo.resolve() / suite.name
        inside = self.target.layout.in_package(suite.name) if self.target.layout else None
        return self.package / inside if inside else self.tree / suite.name

    def in_repository(self, file: str) -> str | None:
        """The repository's path for a file that the probe saw."""
        # As text, since a Run has thousands of these and pathlib is slow.
        path, tree, package = f"{Path(file)}/", f"{self.tree}/", f"{self.package}/"
        if path.startswith(tree):
            return path[len(tree) : -1]
        if self.target.layout and path.startswith(package):
            return self.target.layout.in_repository(path[len(package) : -1])
        return None

    def own_path(self, file: str) -> str | None:
        """The repository's path for a file in a traceback. None if it is a dependency's."""
        path = Path(os.path.normpath(self.start_folder / file))
        if not os.path.isfile(path):  # noqa: PTH113 - Path raises if the name is too long
            return None
        if self.target.commit:
            roots = [suite.outside.parent for suite in self.suites if suite.outside]
        else:  # a release, whose own code is its package unless a team's tests are measured
            roots = self.import_roots() or [self.package]
        inside = [path.relative_to(root).as_posix() for root in roots if path.is_relative_to(root)]
        own = (name for name in inside if "site-packages/" not in name)
        return self.in_repository(str(path)) or next(own, None)

    def wrong_tree(self, run: Run, strays: Collection[str]) -> tuple[Gap, ...]:
        """`strays` are the modules that were imported from somewhere else than this commit."""
        words = f"{run.name} imported code that is not its own"
        return (Gap("wrong_tree", f"{words}: {self.redact(min(strays))}"),) if strays else ()

    @cached_property
    def redact(self) -> Redactor:
        return Redactor(self.host.environ)

    def shareable(self, text: str) -> str:
        """Hides secrets and local paths, so that the text is the same on any side or machine."""
        text = self._local_paths.sub("", self.redact(text)).encode(errors="replace").decode()
        return re.sub(r"\b0x[0-9a-f]{8,}\b|\btmp\w{8}\b", "…", text)

    @cached_property
    def _local_paths(self) -> re.Pattern[str]:
        outside = [suite.outside.parent for suite in self.suites if suite.outside]
        folders = [self.package / SUITE_FOLDER, self.package, self.tree, self.probe, self.folder]
        folders += [*outside, *filter(None, [self.target.install.layer])]
        prefixes = [re.escape(f"{folder}/") for folder in folders]
        return re.compile("|".join([*prefixes, r"(?<![^\s'\"(])/[^\s'\"]*/site-packages/"]))


def _folder_of(module: str, commit: Commit) -> str:
    """The topmost folder from which the commit's copy of a module can be imported."""
    endings = (f"/{module}/__init__.py", f"/{module}.py")
    paths = (f"./{path}" for path in commit.entries)
    found = [path.removesuffix(end) for path in paths for end in endings if path.endswith(end)]
    return min(found, key=len, default=".").removeprefix("./")
