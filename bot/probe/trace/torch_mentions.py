"""Digests the parts of a module that name torch, and so could change what torch does."""

import ast
import hashlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from .functions import Function, functions_of


class TorchMentions(NamedTuple):
    functions: dict[str, str]  # a digest of each
    naming_torch: set[str]  # those functions
    statements: set[str]  # digests of what names it outside any function


def mentions_in(tree: ast.Module, source: bytes, prefix: str) -> TorchMentions:
    lines, names = source.splitlines(), {"torch", *_names_from_torch(tree)}
    names_torch = re.compile(rf"\b({'|'.join(map(re.escape, names))})\b|\btorch".encode()).search

    def text(first: int, last: int | None) -> bytes:
        return b"\n".join(lines[first - 1 : last])

    functions = functions_of(tree)
    texts = {prefix + name: text(f.lineno, f.end_lineno) for name, f in functions.items()}
    # A function's body does nothing until it runs.
    for function in functions.values():
        for number in range(function.lineno, (function.end_lineno or 0) + 1):
            lines[number - 1] = b""
    statements = (text(_first_line(node), node.end_lineno) for node in tree.body)
    return TorchMentions(
        {name: _digest(each) for name, each in texts.items()},
        {name for name, each in texts.items() if names_torch(each)},
        {_digest(re.sub(rb"\n+", b"\n", each)) for each in statements if names_torch(each)},
    )


def _first_line(node: ast.stmt) -> int:
    decorators = node.decorator_list if isinstance(node, Function | ast.ClassDef) else []
    return min([node.lineno, *(each.lineno for each in decorators)])


def _names_from_torch(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                if (getattr(node, "module", None) or alias.name).startswith("torch"):
                    yield alias.asname or alias.name


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:16]
