"""The changed lines that coverage counts, each with the statement that shows whether it ran."""

import ast
import re
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from bot.core.run import ChangedLine
from bot.core.usage import TOP_LEVEL
from bot.diff.python import parsed
from bot.probe.trace.functions import BODIES, Function, functions_of, statements_of

LOGGING = re.compile(
    r"print|warn|(.*\.)?(_?(log|logger|logging)|warnings)\."
    r"(debug|info|warn|warning|error|exception|critical|log)",
    re.IGNORECASE,
)
# No test is expected to run what lies under these decorators and conditions.
NEVER_RUN = re.compile(r"(\w+\.)?(abstractmethod|overload|TYPE_CHECKING)|__name__ == '__main__'")


class Clause(NamedTuple):
    """A statement or a function's header, without the statements inside it."""

    code: str
    span: range
    statement: int
    counts: bool


def python_lines(old: bytes, new: bytes, added: Collection[int]) -> Iterator[ChangedLine]:
    """`added` are the lines whose text is new. Raises one of UNREADABLE."""
    before, after = _clauses_by_block(old), _clauses_by_block(new)
    for block in {**after, **before}:
        gone, came = _changed(before.get(block, []), after.get(block, []))
        has_new_body = block not in before or any(each.statement >= 0 for each in came)
        for clause in came:
            number = next((each for each in clause.span if each in added), clause.span[0])
            # A header runs on import. If only it changed, as by a default, a call must try it.
            is_imported = clause.statement < 0 and has_new_body
            yield ChangedLine(number, TOP_LEVEL if is_imported else block, max(clause.statement, 0))
        # The base shows whether any case depended on the code that goes.
        yield from (ChangedLine(0, block, each.statement) for each in gone if each.statement >= 0)


def _changed(old: list[Clause], new: list[Clause]) -> tuple[list[Clause], list[Clause]]:
    """The clauses that go from where fewer take their place, and all that come."""
    codes = [each.code for each in old], [each.code for each in new]
    gone, came = list[Clause](), list[Clause]()
    edits = SequenceMatcher(None, *codes).get_opcodes() if codes[0] != codes[1] else ()
    for _, start, end, new_start, new_end in (each for each in edits if each[0] != "equal"):
        lost, gained = (
            [c for c in side if c.counts] for side in (old[start:end], new[new_start:new_end])
        )
        gone += lost if len(lost) > len(gained) else []
        came += gained
    return gone, came


def _clauses_by_block(source: bytes) -> dict[str, list[Clause]]:
    tree = parsed(source)
    unwanted = {inner for node in _never_run(tree) for inner in ast.walk(node)}

    def clause(node: ast.AST, place: object, statement: int) -> Clause:
        own = [value for field, value in ast.iter_fields(node) if field not in BODIES]
        parts = [each for value in own for each in (value if isinstance(value, list) else [value])]
        code = [ast.dump(each) if isinstance(each, ast.AST) else each for each in parts]
        inner = (each for part in parts if isinstance(part, ast.AST) for each in ast.walk(part))
        ends = [each.end_lineno for each in inner if hasattr(each, "end_lineno")]
        first = vars(node.pattern if isinstance(node, ast.match_case) else node)["lineno"]
        span = range(first, max([first, *filter(None, ends)]) + 1)
        counts = node not in unwanted and not says_nothing(node)
        return Clause(repr([place, type(node).__name__, code]), span, statement, counts)

    def body(owner: ast.AST) -> list[Clause]:
        return [clause(each.node, each.place, n) for n, each in enumerate(statements_of(owner))]

    functions = {n: [clause(node, (), -1), *body(node)] for n, node in functions_of(tree).items()}
    return {TOP_LEVEL: body(tree), **functions}


def _never_run(tree: ast.Module) -> Iterator[ast.AST]:
    for node in ast.walk(tree):
        if isinstance(node, Function) and any(map(_is_never_run, node.decorator_list)):
            yield node
        elif isinstance(node, ast.If) and _is_never_run(node.test):
            yield from node.body


def _is_never_run(mark: ast.expr) -> bool:
    is_short = isinstance(mark, ast.Name | ast.Attribute | ast.Compare)
    return is_short and bool(NEVER_RUN.fullmatch(ast.unparse(mark)))


def says_nothing(node: ast.AST) -> bool:
    """Whether the statement only raises, logs, declares a name or holds a place."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return bool(LOGGING.fullmatch(ast.unparse(node.value.func)))
    return isinstance(node, ast.Raise | ast.Pass | ast.Global | ast.Nonlocal)
