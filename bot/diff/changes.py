"""Lists the product code that a PR changes, function by function. Comments are no change."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from bot.core.compare.gaps.native_changes import differing
from bot.core.product_code import CODE, is_product_code
from bot.core.run import Run
from bot.core.words import listed, named
from bot.diff.choice import FLOW_FILE
from bot.diff.comments import is_same_code, normalized
from bot.diff.edits import parse
from bot.diff.git import Commit
from bot.probe.trace.functions import Function, functions_of

OUTSIDE_FUNCTIONS, IMPORTS = "", "import"
FLOW_CONSTANT = re.compile(rb"(?m)^(\w+_FLOW)\b[^=\n]*=")


def changed_paths(base: Commit, head: Commit) -> set[str]:
    return {path for path, _ in base.entries.items() ^ head.entries.items()}


def paths_with_effect(base: Commit, head: Commit) -> set[str]:
    """Leaves out each source file in which only comments, docstrings or formatting changed."""
    paths = changed_paths(base, head)
    edited = (p for p in paths if CODE.search(p) and p in base.entries and p in head.entries)
    for path, old, new in versions(base, head, edited):
        # A file that a partial clone lacks reads as empty.
        if old and new and is_same_code(path, old, new):
            paths.remove(path)
    return paths


def with_changes(run: Run, base: Commit, head: Commit) -> Run:
    """The head's Run, with what the diff says."""
    changes = changed_code(base, head)
    notes = (*run.notes, *notes_on_new_flows(base, head))
    return replace(run, changes=changes, deleted=_deleted(changes, head), notes=notes)


def changed_code(base: Commit, head: Commit) -> dict[str, tuple[str, ...]]:
    changes = {}
    for path, old, new in versions(base, head, filter(is_product_code, changed_paths(base, head))):
        if path.endswith(".py"):
            names = _changed_functions(old, new)
        else:
            before, after = (normalized(path, content) or content for content in (old, new))
            names = [OUTSIDE_FUNCTIONS] if before != after else []
        if names:
            changes[path] = tuple(names)
    # That an import ran is no sign that anything else in the PR did.
    beyond_imports = {path: names for path, names in changes.items() if names != (IMPORTS,)}
    return beyond_imports or dict.fromkeys(changes, (OUTSIDE_FUNCTIONS,))


def notes_on_new_flows(base: Commit, head: Commit) -> Iterator[str]:
    """Read from the source, since importing a flow that nobody selected could fetch an SDK."""
    for path, old, new in versions(base, head, filter(FLOW_FILE.search, changed_paths(base, head))):
        if added := sorted({*FLOW_CONSTANT.findall(new)} - {*FLOW_CONSTANT.findall(old)}):
            names = listed(name.decode() for name in added)
            yield f"The PR adds the flow {names} in {named(path)}. Select it to measure it."


def _deleted(changes: dict[str, tuple[str, ...]], head: Commit) -> dict[str, tuple[str, ...]]:
    deleted = {path: names for path, names in changes.items() if path not in head.entries}
    # A file with a changed function is Python that parses.
    remaining = [path for path, names in changes.items() if any(names) and path not in deleted]
    for path, content in head.read(remaining):
        kept = {OUTSIDE_FUNCTIONS, *functions_of(parse(content or b""))}
        if gone := tuple(name for name in changes[path] if name not in kept):
            deleted[path] = gone
    return deleted


def versions(
    base: Commit, head: Commit, paths: Iterable[str]
) -> Iterator[tuple[str, bytes, bytes]]:
    paths = sorted(paths)
    old, new = (dict(each.read([p for p in paths if p in each.entries])) for each in (base, head))
    return ((path, old.get(path) or b"", new.get(path) or b"") for path in paths)


def _changed_functions(old: bytes, new: bytes) -> list[str]:
    try:
        trees = parse(old), parse(new)
        functions = [functions_of(tree) for tree in trees]
        before, after = ({name: _code(node) for name, node in each.items()} for each in functions)
        classes = [{name.rpartition(".")[0] for name in each} for each in functions]
        rest = [_Rest(classes[0] ^ classes[1]) for _ in trees]
        outside = [ast.dump(each.visit(tree)) for each, tree in zip(rest, trees, strict=True)]
    except (SyntaxError, ValueError, RecursionError):
        return [OUTSIDE_FUNCTIONS]
    names = [OUTSIDE_FUNCTIONS] * (outside[0] != outside[1]) + sorted(differing(before, after))
    return names or [IMPORTS] * (rest[0].imports != rest[1].imports)


def _code(function: Function) -> str:
    body = function.body if ast.get_docstring(function) is None else function.body[1:]
    return "".join(map(ast.dump, (function.args, *function.decorator_list, *body)))


class _Rest(ast.NodeTransformer):
    """Leaves what an import runs. A class that comes or goes is judged by its methods alone."""

    def __init__(self, one_sided_classes: set[str]) -> None:
        self._one_sided = one_sided_classes
        self.imports: list[str] = []

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Import | ast.ImportFrom):
            self.imports.append(ast.dump(node))
            return None
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        is_one_sided = isinstance(node, ast.ClassDef) and node.name in self._one_sided
        if is_text or is_one_sided or isinstance(node, Function):
            return None
        return self.generic_visit(node)
