"""What a suite used of its commit, by repository path."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache

from bot.core.callers import callers_from
from bot.core.merge import merged_functions
from bot.core.run import Reads
from bot.measure.env.overlay import SCHEMA_COPIES
from bot.measure.side.workspace import Workspace
from bot.probe.protocol import Touched

log = logging.getLogger(__name__)


class Usage:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._locate = cache(workspace.in_repository)
        self._paths: set[str] = set()
        self._listed: set[str] = set()
        self._ran: set[str] = set()
        self._tests: dict[str, set[str]] = defaultdict(set)  # by function
        self._ran_programs = False
        self.modules = ""
        self.strays: list[str] = []

    def add(self, test: str, touched: Touched) -> None:
        self._paths.update(touched.paths)
        self._listed.update(touched.listed)
        self._ran.update(touched.functions)
        for function in (*touched.functions, *touched.inspected):
            self._tests[function].add(test)
        if touched.programs:
            log.debug("%r started %s, so this Run will not be reused", test, touched.programs)
            self._ran_programs = True
        self.strays += touched.strays

    def reads(self, test_files: Mapping[str, str]) -> Reads | None:
        # Another program leaves no record of what it read.
        if self._ran_programs or not self.modules or not self._workspace.target.commit:
            return None
        locate, layout = self._locate, self._workspace.target.layout
        paths = {path for path in map(locate, self._paths) if path is not None}
        if layout:
            paths |= {layout.root + source for source in SCHEMA_COPIES.values()}
        callers: dict[str, set[str]] = defaultdict(set)
        for entry, tests in self._tests.items():
            file, function = self._located(entry)
            if file:
                callers[f"{file}::{function}"] |= tests
        return Reads(
            paths=tuple(sorted(path for path in paths if "__pycache__" not in path)),
            listed=tuple(sorted({p for p in map(locate, self._listed) if p is not None})),
            tests={path: name for file, name in test_files.items() if (path := locate(file))},
            callers=callers_from(callers),
            modules=(self.modules,),
        )

    def functions_run(self) -> dict[str, tuple[str, ...]]:
        """A table or a schema that was read counts like a module that was imported."""
        tables = [(self._locate(f), "") for f in self._paths if f.endswith((".yaml", ".fbs"))]
        found = [*map(self._located, self._ran), *tables]
        return merged_functions({file: [function]} for file, function in found if file)

    def in_probe(self, functions: Iterable[str]) -> list[str]:
        """The probe's names for functions. A file can lie in the package and in the checkout."""
        workspace, layout, names = self._workspace, self._workspace.target.layout, []
        for path, _, function in (each.rpartition("::") for each in functions):
            files = [workspace.tree / path]
            if inside := layout and layout.in_package(path):
                files.append(workspace.package / inside)
            names += [f"{file.relative_to(workspace.folder)}:{function}" for file in files]
        return names

    def _located(self, entry: str) -> tuple[str | None, str]:
        file, _, function = entry.rpartition(":")
        return self._locate(str(self._workspace.folder / file)), function
