"""Narrows an edit to the stretches of a function that a call must reach to notice it.

A stretch runs from the first statement that differs to the end of the body that holds it. Python
has no way in but through that statement, and until then a call does the same on both sides.
"""

import ast
import copy
import re
import symtable
from collections.abc import Sequence

from bot.core.usage import CodeStretch
from bot.probe.trace.functions import BODIES, Function, statements_of

SEE_EVERY_NAME = {"locals", "vars"}


def stretches_between(old: Function, new: Function) -> list[CodeStretch]:
    """The two must have one header, and both be generators or neither."""
    numbers = {each.node: n for side in (old, new) for n, each in enumerate(statements_of(side))}
    # A name is local, or not, in the whole function, wherever the statement that makes it so lies.
    names = SEE_EVERY_NAME | (_locals_of(old) ^ _locals_of(new))
    means_another_thing = re.compile(f"'({'|'.join(names)})['.]").search

    def body(node: ast.AST, field: str) -> list[ast.AST]:
        return [each for each in getattr(node, field, ()) if each in numbers]

    def in_statement(before: ast.AST, after: ast.AST) -> list[CodeStretch] | None:
        """None means that the statement itself differs."""
        code = _own_code(before)
        if code != _own_code(after) or means_another_thing(code):
            return None
        found = []
        for field in () if _is_scope(before) else BODIES:
            if (inner := in_body(body(before, field), body(after, field))) is None:
                return None
            found += inner
        return found

    def in_body(before: list[ast.AST], after: list[ast.AST]) -> list[CodeStretch] | None:
        """None means that the record cannot show who got there."""
        found: list[CodeStretch] = []
        for at, node in enumerate(before):
            # What is added at the end lies behind the last statement.
            is_paired = at < len(after) and not at + 1 == len(before) < len(after)
            if (inner := in_statement(node, after[at]) if is_paired else None) is not None:
                found += inner
            elif isinstance(node, ast.stmt):
                start = numbers[node]
                return [*found, CodeStretch(start, start + _size(before[at:]), _size(after[at:]))]
            else:
                return None  # An `except` or a `case` is recorded only if it matched.
        return None if after and not before else found

    found = in_body(body(old, "body"), body(new, "body"))
    return [CodeStretch()] if found is None else found


def _is_scope(node: ast.AST) -> bool:
    """Such a statement counts as one, since dynamo can trace a nested function unseen."""
    return isinstance(node, Function | ast.ClassDef)


def _own_code(node: ast.AST) -> str:
    bare = copy.copy(node)
    if not _is_scope(node):
        vars(bare).update({field: [] for field in BODIES})
    return ast.dump(bare)


def _size(nodes: Sequence[ast.AST]) -> int:
    return sum(1 + len(list(statements_of(node))) for node in nodes)


def _locals_of(function: Function) -> set[str]:
    parameters = (each.arg for each in ast.iter_child_nodes(function.args) if type(each) is ast.arg)
    [bare] = ast.parse(f"async def f({', '.join(parameters)}): pass").body
    vars(bare).update(body=function.body)
    table = symtable.symtable(ast.unparse(bare), "", "exec").lookup("f").get_namespace()
    return {each.get_name() for each in table.get_symbols() if each.is_local()}
