"""Names a file's functions, alike for the record of what ran and for the diff. Needs no torch."""

import ast
from collections import Counter
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef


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
