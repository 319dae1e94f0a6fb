"""What can be told about a test file that cannot be imported."""

import ast
import importlib.util
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from _pytest.mark.expression import Expression

MOST_UNDECIDED_WORDS = 10


def could_select(keyword: str, file: Path, flows: Sequence[str]) -> bool:
    """A word that is nowhere in the file matches none of its tests; any other word might."""
    text = f"{file} {flows} float16 float32 float64 {file.read_text(encoding='utf-8')}".lower()
    # An id such as "test_x[xnnpack-static]" is made of parts that the file holds apart.
    undecided = {
        word
        for word in re.findall(r"[^\s()]+", keyword.lower())
        if all(part in text for part in re.findall(r"\w+", word))
    }
    if not keyword.strip() or len(undecided) > MOST_UNDECIDED_WORDS:
        return True
    expression = Expression.compile(keyword)

    def holds(matching: tuple[str, ...]) -> bool:
        return expression.evaluate(lambda word, /, **_: word.lower() in matching)

    return any(
        holds(matching)
        for size in range(len(undecided) + 1)
        for matching in itertools.combinations(undecided, size)
    )


def describe_missing_packages(file: Path) -> str:
    """Returns "" if none is missing. The comparison parses this wording."""
    modules, tests = [], []
    for node in ast.parse(file.read_bytes()).body:
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
        elif isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
            tests.append(node.name)
    packages = {module.partition(".")[0] for module in modules}
    missing = sorted(name for name in packages if not importlib.util.find_spec(name))
    if not missing:
        return ""
    return f"\nNot installed: {', '.join(missing)}\nTests: {', '.join(tests)}"
