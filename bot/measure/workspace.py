"""Puts one side's files in a scratch folder, and tells the probe where they are."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bot.core.errors import InputError
from bot.measure.options import Options
from bot.measure.overlay import lay_over
from bot.measure.processes import activated
from bot.measure.targets import Target

STOCK_SUITES = ("operators", "models")
SUITE_FOLDER = "backends/test/suite"


@dataclass(frozen=True)
class Suite:
    name: str  # as a Run records it
    outside: Path | None = None  # set if neither commit holds it, so that both use this copy


def locate_suites(options: Options, targets: list[Target]) -> list[Suite]:
    commits = [target.commit for target in targets if target.commit]
    suites = []
    for name in options.selection.suites:
        if name in STOCK_SUITES:
            suites.append(Suite(name))
            continue
        candidates = [(options.repo / name).resolve(), Path(name).resolve()]
        tracked = [
            path
            for commit in commits
            for candidate in candidates
            if candidate.is_relative_to(commit.repository.root)
            and commit.has(path := candidate.relative_to(commit.repository.root).as_posix())
        ]
        existing = [candidate for candidate in reversed(candidates) if candidate.exists()]
        if tracked:
            suites.append(Suite(f"./{tracked[0]}" if tracked[0] in STOCK_SUITES else tracked[0]))
        elif existing:
            suites.append(Suite(name, existing[0]))
        else:
            raise InputError(
                f"There is no suite {name!r}. Use operators, models, or the path of pytest files."
            )
    return suites


@dataclass(frozen=True)
class Workspace:
    folder: Path
    target: Target
    suites: list[Suite]
    options: Options

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    @property
    def package(self) -> Path:
        return (
            self.folder / "site/executorch" if self.target.layout else self.target.install.package
        )

    @cached_property
    def needs_tree(self) -> bool:
        """ExecuTorch's stock suites need its package alone, which is far quicker to lay out."""
        layout, flows = self.target.layout, self.options.settings.flow
        return self.target.commit is not None and (
            layout is None
            or bool(self.options.selection.export)
            or any(flows[name].define for name in self.options.selection.flows if name in flows)
            or any(self._path_of(suite).is_relative_to(self.tree) for suite in self.suites)
        )

    def prepare(self) -> None:
        if self.folder.exists():
            return
        (self.folder / "tmp").mkdir(parents=True)
        commit = self.target.commit
        if commit and self.target.layout:
            lay_over(commit, self.target.layout, self.target.install, self.package)
        if commit and self.needs_tree:
            commit.check_out(self.tree)

    @property
    def start_folder(self) -> Path:
        return self.tree if self.needs_tree else self.folder / "tmp"

    def import_roots(self) -> list[Path]:
        """Where a team's own modules are."""
        commit = self.target.commit
        if commit is None:
            has_own = any(suite.outside for suite in self.suites) or self.options.settings.flow
            return [self.options.repo.resolve()] if has_own else []
        if not self.needs_tree:
            return []
        root = commit.repository.root
        installed = self.target.install.installed_from(root)
        projects = [
            self.tree,
            *(self.tree / p.folder.relative_to(root) for p in installed if p.folder),
        ]
        roots = [folder for project in projects for folder in (project, project / "src")]
        # ExecuTorch's own src/ holds the package without its binaries.
        return [
            r
            for r in dict.fromkeys(roots)
            if not (self.target.layout and (r / "executorch").exists())
        ]

    def environ(self, *first: Path) -> dict[str, str]:
        python_path = [*first, self.folder / "site", self.options.environ.get("PYTHONPATH")]
        return {
            **activated(self.target.install.python, self.options.environ),
            "PYTHONPATH": os.pathsep.join(str(entry) for entry in python_path if entry),
            "PYTHONHASHSEED": str(self.options.settings.seed),
            "PYTHONDONTWRITEBYTECODE": "1",  # the user's environment stays as it is
            "TMPDIR": str(self.folder / "tmp"),
        }

    def probe_config(self) -> dict[str, Any]:
        commit, selection = self.target.commit, self.options.selection
        installed = self.target.install.installed_from(commit.repository.root) if commit else []
        return {
            "flows": selection.flows,
            "definitions": {n: f.define for n, f in self.options.settings.flow.items() if f.define},
            "suites": [
                suite.name if suite.name in STOCK_SUITES else str(self._path_of(suite))
                for suite in self.suites
                if suite.name in STOCK_SUITES or self._path_of(suite).exists()
            ],
            "keyword": selection.keyword,
            "seed": self.options.settings.seed,
            "shortcuts": self.options.shortcuts,
            "scratch": str(self.folder),
            "package": str(self.package),
            "tree": str(self.tree) if self.needs_tree else "",
            "import_roots": [str(root) for root in self.import_roots()],
            "working_tree": str(commit.repository.root) if commit else "",
            "own_modules": [module for package in installed for module in package.modules],
            "watched": [str(self.folder / "site"), str(self.tree)] if commit else [],
        }

    def _path_of(self, suite: Suite) -> Path:
        if suite.name in STOCK_SUITES:
            return self.package / SUITE_FOLDER / suite.name
        inside = self.target.layout.in_package(suite.name) if self.target.layout else None
        return suite.outside or (self.package / inside if inside else self.tree / suite.name)

    def in_repository(self, file: str) -> str | None:
        """The repository's path for a file that the probe saw."""
        path = Path(file)
        if path.is_relative_to(self.tree):
            return path.relative_to(self.tree).as_posix().removesuffix(".")
        if self.target.layout and path.is_relative_to(self.package):
            name = path.relative_to(self.package).as_posix()
            return self.target.layout.in_repository(name.removesuffix("."))
        return None

    def without_local_paths(self, text: str) -> str:
        """So that the same text on two sides, or two machines, compares equal."""
        text = self._local_paths.sub("", text)
        return re.sub(r"\b0x[0-9a-f]{8,}\b|\btmp\w{8}\b", "…", text)

    @cached_property
    def _local_paths(self) -> re.Pattern[str]:
        outside = [suite.outside.parent for suite in self.suites if suite.outside]
        folders = [self.package / SUITE_FOLDER, self.package, self.tree, self.folder, *outside]
        prefixes = [re.escape(f"{folder}/") for folder in folders]
        return re.compile("|".join([*prefixes, r"(?<![^\s'\"(])/[^\s'\"]*/site-packages/"]))
