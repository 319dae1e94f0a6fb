"""Tells whether a -k expression could select a test in a file that cannot be imported."""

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
