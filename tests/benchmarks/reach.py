"""Counts the commits of ExecuTorch whose Python the default choice reaches. It runs none of it.

Usage: python -m tests.benchmarks.reach CHECKOUT [REVISION [COMMITS]]

Pip can serve a file that is product code of the package, unless its backend needs a vendor's SDK.
An edit to comments alone does not count. A flow or a chosen test file reaches a file if importing
it must load that file. So imports inside functions do not count, though the chooser follows them.
To be loaded is not to be tested: a test can skip, or never call what changed.
"""

import ast
import os
import sys
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

from bot.backends import backend_of, backends_at
from bot.core.settings import Settings
from bot.diff.change import change_between
from bot.diff.choice import choose
from bot.diff.git import GitRepository
from bot.diff.package_layout import layout_of

IMPORTS = {}  # by a file's path and its object in git


def imports_at_load(node, package):
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        origin = resolve_name("." * node.level + (node.module or ""), package)
        yield from (f"{origin}.{alias.name}" for alias in node.names)
    elif isinstance(node, ast.Module | ast.Try | ast.With | ast.ClassDef):
        for child in node.body:
            yield from imports_at_load(child, package)


def files_of(module):
    """Every file that importing this name can load, with those of the packages above it."""
    parts = module.removeprefix("executorch.").split(".")
    stems = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
    return [stem + ending for stem in stems for ending in (".py", "/__init__.py")]


def loaded_by(roots, commit):
    loaded, new = set(), {*roots} & commit.entries.keys()
    while new:
        loaded |= new
        unread = [path for path in new if (path, commit.entries[path]) not in IMPORTS]
        for path, text in commit.read(unread):
            package = ".".join(["executorch", *path.split("/")[:-1]])
            modules = imports_at_load(ast.parse(text), package)
            IMPORTS[path, commit.entries[path]] = {f for each in modules for f in files_of(each)}
        sought = set().union(*(IMPORTS[path, commit.entries[path]] for path in new))
        new = (sought & commit.entries.keys()) - loaded
    return loaded


def served_by_pip(change):
    layout = layout_of(change.head)
    return {
        file.path
        for file in change.files
        if file.python and file.new and file.kind == "product" and not file.is_cosmetic
        if layout.in_package(file.path) and not any(each.sdk for each in backends_at(file.path))
    }


def reached(change):
    """The files that the chosen flows load, and those that the chosen tests load."""
    selection = choose(Settings().selection(), Settings(), change).selection
    modules = (each.flow_module or each.name for each in map(backend_of, selection.flows))
    flows = [f"backends/test/suite/flows/{module}.py" for module in modules]
    return loaded_by(flows, change.head), loaded_by(selection.tests, change.head)


def main(checkout, revision="cff6f4dd32", count="100"):
    repository, counts = GitRepository(Path(checkout), os.environ), Counter()
    for name in repository.text("rev-list", "--first-parent", "-n", count, revision).split():
        change = change_between(repository.commit(f"{name}^"), repository.commit(name))
        if not (files := served_by_pip(change)):
            continue
        by_flows, by_tests = reached(change)
        counts["commits"] += 1
        counts["some file, by a flow"] += bool(files & by_flows)
        counts["some file, by a flow or a test"] += bool(files & (by_flows | by_tests))
        counts["every file, by a flow or a test"] += files <= by_flows | by_tests
        if missed := sorted(files - by_flows - by_tests):
            print(name[:10], f"misses {len(missed)} of {len(files)}:", *missed[:3])
    total = counts.pop("commits")
    for what, number in counts.items():
        print(f"Reached in {what}: {number} of {total} commits ({number / total:.0%})")


if __name__ == "__main__":
    main(*sys.argv[1:])
