"""Lists the product code that a PR changes, function by function. Comments are no change."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator

from bot.core.choice import FLOW_FILE
from bot.core.compare.native_changes import differing
from bot.core.product_code import is_product_code
from bot.core.words import listed, named
from bot.measure.source.comments import normalized
from bot.measure.source.git import Commit

OUTSIDE_FUNCTIONS = ""
FLOW_CONSTANT = re.compile(rb"(?m)^(\w+_FLOW)\b[^=\n]*=")
Function = ast.FunctionDef | ast.AsyncFunctionDef


def changed_paths(base: Commit, head: Commit) -> set[str]:
    return {path for path, _ in base.entries.items() ^ head.entries.items()}


def changed_code(base: Commit, head: Commit) -> dict[str, tuple[str, ...]]:
    changes = {}
    for path, old, new in _versions(base, head, filter(is_product_code, changed_paths(base, head))):
        if path.endswith(".py"):
            names = _changed_functions(old, new)
        else:
            before, after = (normalized(path, content) or content for content in (old, new))
            names = [OUTSIDE_FUNCTIONS] if before != after else []
        if names:
            changes[path] = tuple(names)
    return changes


def notes_on_new_flows(base: Commit, head: Commit) -> Iterator[str]:
    """Read from the source, since importing a flow that nobody selected could fetch an SDK."""
    for path, old, new in _versions(
        base, head, filter(FLOW_FILE.search, changed_paths(base, head))
    ):
        if added := sorted({*FLOW_CONSTANT.findall(new)} - {*FLOW_CONSTANT.findall(old)}):
            names = listed(name.decode() for name in added)
            yield f"The PR adds the flow {names} in {named(path)}. Select it to measure it."


def _versions(
    base: Commit, head: Commit, paths: Iterable[str]
) -> Iterator[tuple[str, bytes, bytes]]:
    paths = sorted(paths)
    old, new = (dict(each.read([p for p in paths if p in each.entries])) for each in (base, head))
    return ((path, old.get(path) or b"", new.get(path) or b"") for path in paths)


def _changed_functions(old: bytes, new: bytes) -> list[str]:
    try:
        before, after = _pieces(old), _pieces(new)
    except (SyntaxError, ValueError, RecursionError):
        return [OUTSIDE_FUNCTIONS]
    imports = before.pop("import", None) != after.pop("import", None)
    names = sorted(differing(before, after))
    # An import that comes with new functions is no sign that they ran.
    return names or ([OUTSIDE_FUNCTIONS] if imports else [])


def _pieces(source: bytes) -> dict[str, str]:
    """Each outermost function's code by its name, the imports, and all the rest."""
    pieces: dict[str, str] = defaultdict(str)

    def visit(statements: list[ast.stmt], prefix: str) -> None:
        for node in statements:
            if isinstance(node, Function):
                body = node.body if ast.get_docstring(node) is None else node.body[1:]
                pieces[prefix + node.name] += _dump(node.args, *node.decorator_list, *body)
            elif isinstance(node, ast.ClassDef):
                if header := _dump(*node.bases, *node.keywords, *node.decorator_list):
                    pieces[OUTSIDE_FUNCTIONS] += prefix + node.name + header
                visit(node.body, f"{prefix}{node.name}.")
            elif isinstance(node, ast.Import | ast.ImportFrom):
                pieces["import"] += _dump(node)
            elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
                pieces[OUTSIDE_FUNCTIONS] += prefix + _dump(node)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        visit(ast.parse(source).body, "")
    return pieces


def _dump(*nodes: ast.AST) -> str:
    return "".join(map(ast.dump, nodes))
