"""Says which functions an edit to a Python file is confined to, if it is."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

from bot.probe.trace.functions import UNSEEN as UNSEEN
from bot.probe.trace.functions import Function, functions_of

PLAIN_DECORATORS = {"staticmethod", "classmethod", "property"}


class Confined(NamedTuple):
    functions: frozenset[str] = frozenset()  # edited, added or removed
    # Functions and constants that one side lacks. Nothing on that side may mention them.
    added: frozenset[str] = frozenset()
    removed: frozenset[str] = frozenset()
    unimported: frozenset[str] = frozenset()  # names that another file can no longer take from it
    changes_import: bool = False  # whether importing the file does anything new


def parse(source: bytes) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        compile(source, "", "exec", dont_inherit=True)  # some errors show only now
        return ast.parse(source)


def mentions(source: bytes, name: str) -> int:
    word = name.encode()
    return len(re.findall(rb"\b%b\b" % re.escape(word), source)) if word in source else 0


def confinement(old: bytes, new: bytes) -> Confined | None:
    """None if the edit can change what importing the file does, beyond adding or removing names."""
    try:
        return _confinement(_Version(old), _Version(new))
    except (SyntaxError, ValueError, RecursionError):
        return None


def stays_in_its_tests(old: bytes, new: bytes) -> bool:
    """For a test file, which shares a process with the others. Its imports are checked apart."""
    try:
        rests = [list(_beside_tests(parse(text).body)) for text in (old, new)]
    except (SyntaxError, ValueError, RecursionError):
        return False
    before, after = (list(map(ast.dump, rest)) for rest in rests)
    return before == after or all(_only_defines(node) for rest in rests for node in rest)


def _beside_tests(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """A test class's body runs at import, like the file's own."""
    for node in body:
        if isinstance(node, ast.ClassDef) and any(map(_is_test, node.body)):
            yield from _beside_tests(node.body)
        elif not (_is_test(node) or isinstance(node, ast.Import | ast.ImportFrom)):
            yield node


def _is_test(node: ast.stmt) -> bool:
    return isinstance(node, Function) and node.name.startswith("test")


def _only_defines(node: ast.stmt) -> bool:
    if isinstance(node, Function | ast.ClassDef):
        return all(ast.unparse(each).startswith("pytest.") for each in node.decorator_list)
    return _is_text(node) or bool(_bound_name(node))


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def with_new_docs(old: bytes, new: bytes, module: str) -> set[str]:
    """The names of the functions, classes and module whose docstrings differ."""
    scopes = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
    try:
        before, after = (
            {
                (getattr(node, "name", module), ast.get_docstring(node, clean=False))
                for node in ast.walk(parse(source))
                if isinstance(node, scopes)
            }
            for source in (old, new)
        )
    except (SyntaxError, ValueError, RecursionError):
        return set()
    return {name for name, _ in before ^ after}


class _Version:
    def __init__(self, source: bytes) -> None:
        self.source, self.tree = source, parse(source)
        self.functions = functions_of(self.tree)
        self.keeps_docs = b"__doc__" in source
        self.tree.body = [each for node in self.tree.body for each in _one_name_each(node)]
        self.bindings = {name: node for node in self.tree.body if (name := _bound_name(node))}

    def body(self, name: str) -> list[str]:
        function = self.functions[name]
        return list(map(ast.dump, function.body[ast.get_docstring(function) is not None :]))

    def header(self, name: str) -> list[object]:
        """A generator's body does not run when it is called, so becoming one counts here."""
        function = self.functions[name]
        yields = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(function))
        return [type(function), yields, *map(ast.dump, _evaluated_at_import(function))]

    def frame(self, functions: set[str], names: set[str]) -> str:
        """What an import runs, with those functions and names left out. It spoils the tree."""
        omitted = [self.functions.get(name) for name in functions]
        omitted_nodes = {*omitted, *(self.bindings.get(name) for name in names)}
        return ast.dump(_Frame(omitted_nodes, self.keeps_docs).visit(self.tree))


def _confinement(old: _Version, new: _Version) -> Confined | None:
    common = old.functions.keys() & new.functions.keys()
    one_sided = old.functions.keys() ^ new.functions.keys()
    new_headers = {name for name in common if old.header(name) != new.header(name)}
    edited = {name for name in common if old.body(name) != new.body(name)}
    for side in (old, new):
        if not all(_is_plain(side.functions.get(name)) for name in new_headers | one_sided):
            return None
    # A public method can be found by a name that is put together. Importing shows an override.
    if not all(re.fullmatch(r"(?!__)\w+|.*\._(?!_)\w+", name) for name in one_sided):
        return None
    if b"globals()" in new.source and (one_sided or old.bindings.keys() != new.bindings.keys()):
        return None
    (removed, unimported), (added, imported) = _own_names(old, new), _own_names(new, old)
    for names, other in ((removed | unimported, new), (added | imported, old)):
        if any(mentions(other.source, name) for name in names):
            return None
    bound = old.bindings.keys() ^ new.bindings.keys()
    if old.frame(one_sided, bound) != new.frame(one_sided, bound):
        return None
    functions = frozenset(edited | new_headers | one_sided)
    return Confined(functions, added, removed, unimported, bool(new_headers or one_sided or bound))


def _own_names(side: _Version, other: _Version) -> tuple[frozenset[str], frozenset[str]]:
    """Those that only this side defines, and those that only it imports."""
    bound = side.bindings.keys() - other.bindings.keys()
    imported = {n for n in bound if isinstance(side.bindings[n], ast.Import | ast.ImportFrom)}
    functions = {n.rpartition(".")[2] for n in side.functions.keys() - other.functions.keys()}
    return frozenset(functions | (bound - imported)), frozenset(imported)


def _evaluated_at_import(function: Function) -> list[ast.AST]:
    return [function.args, *filter(None, [function.returns]), *getattr(function, "type_params", ())]


def _is_plain(function: Function | None) -> bool:
    """Whether defining it runs no code that could see it, or leave a trace."""
    return function is None or (
        all(ast.unparse(each) in PLAIN_DECORATORS for each in function.decorator_list)
        and not any(map(_has_effect, _evaluated_at_import(function)))
    )


def _has_effect(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Call | ast.NamedExpr) for each in ast.walk(node))


def _one_name_each(node: ast.stmt) -> Iterator[ast.stmt]:
    if isinstance(node, ast.ImportFrom):
        yield from (ast.ImportFrom(node.module, [name], node.level) for name in node.names)
    elif isinstance(node, ast.Import):
        yield from (ast.Import([name]) for name in node.names)
    else:
        yield node


def _bound_name(node: ast.stmt) -> str:
    """Of an import or a constant that does nothing else."""
    name = ""
    if isinstance(node, ast.Import | ast.ImportFrom):
        if getattr(node, "module", "") != "__future__" and node.names[0].name != "*":
            name = node.names[0].asname or node.names[0].name.partition(".")[0]
    elif isinstance(node, ast.Assign | ast.AnnAssign) and not _has_effect(node):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        name = targets[0].id if len(targets) == 1 and isinstance(targets[0], ast.Name) else ""
    return "" if name.startswith("__") else name


class _Frame(ast.NodeTransformer):
    def __init__(self, omitted: set[Any], keeps_docs: bool) -> None:
        self._omitted, self._keeps_docs = omitted, keeps_docs

    def visit(self, node: ast.AST) -> Any:
        if node in self._omitted or (_is_text(node) and not self._keeps_docs):
            return None
        if isinstance(node, Function):
            docs = self._keeps_docs and ast.get_docstring(node)
            return ast.Constant(repr((node.name, docs, *map(ast.dump, node.decorator_list))))
        return node if isinstance(node, ast.expr) else self.generic_visit(node)
