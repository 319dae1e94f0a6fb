"""Names a file's functions and statements, alike for the record of what ran and for the diff."""

import ast
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef
BODIES = ("body", "cases", "handlers", "orelse", "finalbody")


class Statement(NamedTuple):
    node: ast.stmt | ast.ExceptHandler | ast.match_case
    siblings: list[ast.stmt]
    place: tuple[str, ...]  # the bodies that it lies in, from the outermost


def functions_of(tree: ast.Module) -> dict[str, Function]:
    """A nested function is part of its outer one. A repeated name, as a setter's, is numbered."""
    seen: Counter[str] = Counter()
    functions = {}
    for name, node in _outermost(tree, ""):
        seen[name] += 1
        functions[name if seen[name] == 1 else f"{name}#{seen[name]}"] = node
    return functions


def _outermost(parent: ast.AST, prefix: str) -> Iterator[tuple[str, Function]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, Function):
            yield prefix + node.name, node
        elif not isinstance(node, ast.expr):
            inner = f"{prefix}{node.name}." if isinstance(node, ast.ClassDef) else prefix
            yield from _outermost(node, inner)


def statements_of(owner: ast.AST) -> Iterator[Statement]:
    """A function's or a module's statements in order. A statement's number is its place here.

    A module leaves out its functions, so that a new one moves no number.
    """
    return _statements(owner, (), isinstance(owner, ast.Module))


def _statements(parent: ast.AST, place: tuple[str, ...], is_top: bool) -> Iterator[Statement]:
    for field in BODIES:
        for node in getattr(parent, field, ()):
            is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
            is_inert = is_text or getattr(node, "module", None) == "__future__"
            if not (is_inert or (is_top and isinstance(node, Function))):
                yield Statement(node, getattr(parent, field), (*place, field))
                yield from _statements(node, (*place, field), is_top)
