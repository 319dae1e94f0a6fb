"""Turns a Change into the tests that must run again. docs/reuse.md states these rules."""

import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple

from bot.core.attempts import BROKEN, LOWERING_STAGES
from bot.core.run import DEFAULT_SUITES, STOCK_SUITES, Case, Run
from bot.core.usage import NO_STRETCHES, WHOLE_FILE, Stretches
from bot.diff.change import Change, FileChange
from bot.diff.git import SYMLINK
from bot.diff.package_layout import layout_of
from bot.diff.paths import COMPILED, INERT

# No native code reads these, so the record shows whether a run did.
READ_ONLY_BY_PYTHON = re.compile(r"\.(py|pyi)$|^\.github/(workflows/|drpte\.toml$)")
READS_DOCSTRINGS = re.compile(rb"__doc__|getdoc")
# These errors say more about the machine than about the commit.
MACHINE_ERROR = re.compile(
    r"Errno|(OS|Memory|Import|NotFound|Permission|Timeout|Connection|CalledProcess)\w*Error"
    r"|allocate|bad_alloc"
)


class Reuse(NamedTuple):
    """A Run holds for another commit, once these tests have run again."""

    tests: frozenset[str] = frozenset()
    stretches: Stretches = NO_STRETCHES  # the changed code, which those tests used


def plan_reuse(run: Run, change: Change) -> Reuse | None:
    """`run` is of the change's base. None means that everything must run.

    The caller must know that both commits run on the same binaries and packages.
    """
    usage, layout = run.usage, layout_of(change.head)
    if not usage.is_complete or layout != layout_of(change.base):
        return None
    is_stock = bool(layout) and has_only_stock_tests(run)
    # What read unseen outside the commit may have done so inside it, even in the docs.
    if not is_stock and usage.outside is None and change.files:
        return None
    if not (files := _files_in_use(run, change, is_stock)):
        return Reuse()
    if not is_stock:
        return None
    stretches = NO_STRETCHES
    for file in files:
        # Tests and their helpers leave no record of their functions, so no edit there is confined.
        edit = file.python if file.is_edit else None
        is_recorded = file.path in usage.ran and not usage.users((file.path, WHOLE_FILE))
        if not edit or edit.reach is None or (edit.reach and not is_recorded):
            return None
        reached = {(file.path, name): parts for name, parts in edit.reach.items()}
        # A new method's header can fail as it is imported, so some test must import it.
        if edit.head_blocks - edit.base_blocks and not usage.users(*reached):
            return None
        owners = {name.rpartition(".")[0] for name in edit.head_blocks - edit.base_blocks}
        if any(_mentions(run, change, _subclassing(owner)) for owner in owners):
            return None
        stretches = {**stretches, **reached}
    has_new_docstrings = any(file.python and file.python.has_new_docstrings for file in files)
    if has_new_docstrings and _mentions(run, change, READS_DOCSTRINGS):
        return None
    tests = usage.users_in(stretches)
    # Only what a selected test runs can be checked for a cache. The imports and the smoke tests
    # run before the workers are forked, and what dynamo traces is not run.
    is_traced = any(name in usage.inspected.get(path, {}) for path, name in stretches)
    is_checkable = not is_traced and tests <= {case.test for case in run.cases}
    return Reuse(tests, stretches) if is_checkable else None


def has_only_stock_tests(run: Run) -> bool:
    return {*run.selection.paths} <= {*STOCK_SUITES}


def _files_in_use(run: Run, change: Change, is_stock: bool) -> list[FileChange]:
    """The changed files that the run read, looked for, or may have read unseen."""
    base = change.base.entries
    read, listed = set(run.usage.paths), set(run.usage.listed)
    # Folders count too, since an import or a listing can find a new one.
    on_one_side = _with_folders(file.path for file in change.files if None in file.modes)
    sought = (path for path in on_one_side if path in read or posixpath.dirname(path) in listed)
    found = {path for path in sought if change.base.has(path) != change.head.has(path)}
    # A module that was sought behind a link is recorded under the link's name alone.
    reads_a_link = any(base[path].mode == SYMLINK for path in _with_folders(read) & base.keys())
    folders_in_use = {posixpath.dirname(path) for path in read & base.keys()}

    def is_in_use(file: FileChange) -> bool:
        path = file.path
        if path in run.selection.tests:  # A new test file was selected, though never looked for.
            return True
        if path in read or found & _with_folders([path]) or file.is_link:
            return True
        # There are more ways to learn that a module exists than the record can see.
        if not is_stock and file.python and None in file.modes:
            return True
        if INERT.search(path) or READ_ONLY_BY_PYTHON.search(path):
            return reads_a_link and path.endswith(".py")
        # In the stock suites the only native reader is flatc, which follows a schema's includes.
        return not is_stock or (
            posixpath.dirname(path) in folders_in_use - {""} and not COMPILED.search(path)
        )

    return list(filter(is_in_use, change.files))


def _with_folders(paths: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for path in paths:
        while path and path not in found:
            found.add(path)
            path = posixpath.dirname(path)
    return found


def _subclassing(owner: str) -> re.Pattern[bytes]:
    """A subclass can skip `__init__`, and so gain a method with none of the class's code run."""
    name = re.escape(owner.rpartition(".")[2].encode())
    return re.compile(rb"\bclass \w+\([^:]*\b%b\b|\b%b as |= *[\w.]*\b%b\s*\n" % (name, name, name))


def _mentions(run: Run, change: Change, pattern: re.Pattern[bytes]) -> bool:
    modules = [p for p in run.usage.paths if p.endswith(".py") and p in change.head.entries]
    return any(pattern.search(text or b"") for _, text in change.head.read(modules))


def is_self_contained(case: Case) -> bool:
    """The default suites read no data. Any other can read a checkpoint or a server."""
    return case.test.partition("/")[0] in DEFAULT_SUITES


def unrecorded_tests(run: Run) -> set[str]:
    """The tests that died before they could say what they had used."""
    return {
        c.test for c in run.cases if c.stage in ("crash", "timeout") or c.outcome == "unmeasured"
    }


def doubtful_tests(run: Run) -> set[str]:
    """The tests that might end differently next time, so that bad luck is not reused."""
    return {case.test for case in run.cases if _is_doubtful(case)}


def _is_doubtful(case: Case) -> bool:
    if case.outcome == "unmeasured" or set(case.reruns) - {case.outcome}:
        return True
    if not is_self_contained(case):
        return case.outcome in (*BROKEN, "disabled")
    is_from_code = case.stage in (*LOWERING_STAGES, "run", "compare")
    return case.outcome in BROKEN and (not is_from_code or bool(MACHINE_ERROR.search(case.error)))


def is_storable(run: Run) -> bool:
    return not why_not_storable(run)


def why_not_storable(run: Run) -> str:
    """A bad test can run again later, but a bad flow or an unseen input cannot be mended."""
    if run.gaps:
        return f"it has the gap {run.gaps[0].kind}"
    if broken := [name for name, flow in run.flows.items() if flow.error]:
        return f"the flow {broken[0]} is broken"
    if not run.usage.is_complete:
        return "its tests forked or started a program, or none ran"
    if run.usage.outside is None:
        return "it read a secret, a file that changed meanwhile, or something that cannot be seen"
    return ""
