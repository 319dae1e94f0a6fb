"""Picks ExecuTorch's own test files for a Change, by reading the head commit's imports.

A test file is related to a changed module if it imports that module, however indirectly. Most
modules have hundreds of those, so only the most specific few run.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, chain, zip_longest

from bot.backends import backends_at
from bot.core.words import named
from bot.diff.change import Change, FileChange
from bot.diff.git import SYMLINK, Commit
from bot.diff.package_layout import PackageLayout
from bot.diff.paths import TEST_MODULE

MOST_CHANGED_FILES = 30
MOST_RELATED_FILES, MOST_RELATED_FUNCTIONS, MOST_FILES_FOR_A_MODULE = 10, 300, 3
OVER_THE_BOUND = "enough closer test files run"
STOCK_SUITE = "backends/test/suite/"  # its tests run as flows

IMPORT = re.compile(r"\n[ \t]*(?:from ([\w.]+) )?import (\([^)]*\)|.*)")
TEST_FUNCTION = re.compile(r"def test")
WORD_OF_A_NAME = re.compile(r"[A-Z]*[a-z\d]+|[A-Z]+")


@dataclass
class UnitTests:
    """Both tables give a reason for each test file, by its path in the repository."""

    chosen: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class SourceFile:
    path: str
    name: str  # its path inside the package
    text: str

    @property
    def module(self) -> str:
        dotted = f"executorch/{self.name}".removesuffix(".py").replace("/", ".")
        return dotted.removesuffix(".__init__")

    @cached_property
    def imports(self) -> set[str]:
        """The dotted names that it imports, which can be modules or things that they define."""
        found = set()
        for origin, names in IMPORT.findall(f"\n{self.text}"):
            if dots := len(origin) - len(origin.lstrip(".")):
                package = f"executorch/{self.name}".split("/")[:-dots]
                origin = ".".join(filter(None, [*package, origin[dots:]]))
            words = re.findall(r"[\w.]+", names)
            found |= {origin, *(f"{origin}.{word}".lstrip(".") for word in words)}
        # Upstream's tests start in the repository's root, so some leave out the package's name.
        return {f"executorch.{each.removeprefix('executorch.')}" for each in found}

    @cached_property
    def test_functions(self) -> int:
        is_test = TEST_MODULE.search(self.name) and not self.name.startswith(STOCK_SUITE)
        return len(TEST_FUNCTION.findall(self.text)) if is_test else 0

    @cached_property
    def identifiers(self) -> set[str]:
        return set(re.findall(r"\w+", self.text))

    @cached_property
    def subject(self) -> set[str]:
        """The words of a test file's name."""
        return _words(posixpath.basename(self.name).removesuffix(".py")) - {"test"}

    @cached_property
    def home(self) -> str:
        """The folder that a test file is about: `exir/` for `exir/tests/test_a.py`."""
        return re.split(r"(?<=/)(?:tests?/|[^/]*$)", self.name)[0]


LackOf = Callable[[SourceFile], str]  # says why a test file cannot run, if it cannot
Related = list[tuple[SourceFile, str]]  # test files, each with its reason, the best first


class ImportGraph:
    def __init__(self, commit: Commit, layout: PackageLayout) -> None:
        python = (p for p, e in commit.entries.items() if p.endswith(".py") and e.mode != SYMLINK)
        names = {path: name for path in python if (name := layout.in_package(path))}
        files = [_source(path, names[path], text) for path, text in commit.read(list(names))]
        self._files = files
        self.tests = [file for file in files if file.test_functions]
        self._importers: dict[str, set[str]] = defaultdict(set)
        for file in files:
            # Importing a module also imports the package that holds it.
            for imported in (*file.imports, file.module.rpartition(".")[0]):
                self._importers[imported].add(file.module)
        for test in self.tests:  # pytest imports these for it.
            for package in accumulate(test.module.split("."), "{}.{}".format):
                self._importers[f"{package}.conftest"].add(test.module)

    def readers_of(self, path: str) -> list[SourceFile]:
        """The module that names a table or a schema, and lies nearest to it."""
        name = posixpath.basename(path)
        readers = (file for file in self._files if name in file.text and not file.test_functions)
        return sorted(readers, key=lambda file: len(posixpath.commonpath([path, file.path])))[-1:]

    def distances_to(self, module: str) -> dict[str, int]:
        """How many imports lie between this module and each one that imports it."""
        distances, nearest, distance = dict[str, int](), {module}, 0
        while nearest:
            distances |= dict.fromkeys(nearest, distance)
            nearest = set().union(*(self._importers[each] for each in nearest)) - distances.keys()
            distance += 1
        return distances


def choose_unit_tests(
    change: Change, files: list[FileChange], layout: PackageLayout, lack_of: LackOf
) -> UnitTests:
    """`files` are those of the Change that the settings leave to this rule."""
    tests, edited = UnitTests(), []
    for file in sorted((each for each in files if each.python), key=lambda each: each.is_edit):
        name = layout.in_package(file.path)
        source = _source(file.path, name or file.path, file.new or file.old)
        if not source.test_functions:
            edited += [(file, source)] if name and file.kind != "doc" else []
        elif lack := lack_of(source) if name else "it lies outside the package":
            tests.left_out[file.path] = lack
        elif len(tests.chosen) == MOST_CHANGED_FILES:
            tests.left_out[file.path] = f"the PR changes over {MOST_CHANGED_FILES} test files"
        else:  # A deleted file runs on the base, so that a test which moved is compared.
            verb = "changes" if file.is_edit else "adds" if file.modes[1] else "deletes"
            tests.chosen[file.path] = f"the PR {verb} it"
    tables = [
        each for each in files if each.kind == "product" and each.path.endswith((".yaml", ".fbs"))
    ]
    if edited or tables:
        graph = ImportGraph(change.head, layout)
        edited += [(file, reader) for file in tables for reader in graph.readers_of(file.path)]
        # The largest edits come first, since the bound can be reached before the last.
        edited.sort(key=lambda each: (each[0].kind == "test", -sum(map(len, each[0].blocks))))
        _add_related(tests, [_related(*each, graph, tests) for each in edited], lack_of)
    return tests


def _add_related(tests: UnitTests, rankings: list[Related], lack_of: LackOf) -> None:
    """Every module gets its best test file before any gets its second."""
    files, functions = MOST_RELATED_FILES, MOST_RELATED_FUNCTIONS
    best = ([e for e in each if not lack_of(e[0])][:MOST_FILES_FOR_A_MODULE] for each in rankings)
    for test, why in filter(None, chain(*zip_longest(*best))):
        is_open = test.path not in tests.chosen and test.path not in tests.left_out
        if is_open and files and test.test_functions <= functions:
            tests.chosen[test.path] = why
            files, functions = files - 1, functions - test.test_functions
    for test, _ in chain(*rankings):
        if test.path not in tests.chosen:
            tests.left_out.setdefault(test.path, lack_of(test) or OVER_THE_BOUND)


def _related(file: FileChange, source: SourceFile, graph: ImportGraph, own: UnitTests) -> Related:
    """The test files that show a sign of testing this edit, or failing that, the nearest one."""
    distances = graph.distances_to(source.module)
    changed = {block.partition(".")[0] for block in chain(*file.blocks)} - {""}
    words = _words(" ".join([source.name, *changed]))

    def signs(test: SourceFile) -> Iterator[str]:
        is_home = source.name.startswith(test.home)
        is_importer = source.module in test.imports
        yield "is named for" if is_home and test.subject and test.subject <= words else ""
        # Far from the module, a word alone could be another thing with the same name.
        names = changed & test.identifiers if is_home or is_importer else ()
        yield f"uses {named(min(names))} of" if names else ""
        yield "imports" if is_importer else ""

    def rank(test: SourceFile) -> tuple[object, ...]:
        return (
            test.path not in own.chosen,
            not source.name.startswith(test.home),
            [not sign for sign in signs(test)],
            -len(test.home),
            -len(test.subject & words),
            distances[test.module],
            test.test_functions,
        )

    importers = sorted((test for test in graph.tests if test.module in distances), key=rank)
    found = [(test, sign) for test in importers if (sign := next(filter(None, signs(test)), ""))]
    at_home = [test for test in importers if source.name.startswith(test.home)]
    # Another backend's tests need that backend's packages, so they are the last resort.
    near = [each for each in found if each[0] in at_home or not backends_at(each[0].path)]
    found = near or found or [(test, "is the nearest that loads") for test in at_home[:1]]
    return [(test, f"it {sign} {named(file.path)}") for test, sign in found]


def _source(path: str, name: str, text: bytes | None) -> SourceFile:
    return SourceFile(path, name, (text or b"").decode(errors="replace"))


def _words(names: str) -> set[str]:
    return {word.lower() for word in WORD_OF_A_NAME.findall(names)}
