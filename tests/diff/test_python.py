"""Which edits to a Python file are confined to some of its functions."""

import pytest

from bot.diff.python import python_edit

SOURCE = """
"The module."
import math
from torch import nn, Tensor

LIMIT = 4
TABLE = build()

def helper(x, scale=2):
    "Scales."
    return x * scale

@register("abs")
def visitor(x):
    return helper(x)

class Pass(Base):
    target = "abs"

    def call(self):
        def inner():
            return 1
        return inner()

    @property
    def size(self):
        return 1

    @size.setter
    def size(self, value):
        self.value = value
"""


def edit(old, new):
    assert old in SOURCE
    return functions_in_reach(SOURCE, SOURCE.replace(old, new))


def functions_in_reach(old, new):
    reach = python_edit(old.encode(), new.encode()).reach
    return None if reach is None else set(reach)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x * scale", "(x\n*scale)  # why"),
        ('"Scales."', '"Scales up."'),
        ('"The module."', ""),
    ],
)
def test_comments_and_formatting_affect_nothing(old, new):
    assert edit(old, new) == set()


@pytest.mark.parametrize(
    ("old", "new", "function"),
    [
        ("x * scale", "x + scale", "helper"),
        ("return helper(x)", "return x", "visitor"),
        ("            return 1", "            return 2", "Pass.call"),
        ("self.value = value", "pass", "Pass.size#2"),
    ],
)
def test_a_body_affects_its_function_alone(old, new, function):
    assert edit(old, new) == {function}


@pytest.mark.parametrize(
    ("method", "reach"),
    [
        ("def _own(self): return helper(1)", {"Pass._own", "Pass.__init__"}),
        ("def _own(self, scale=default()): ...", None),
        ("@staticmethod\n    def own(): ...", None),
        ("def __eq__(self, other): ...", None),
        ("def __init__(self): 1", None),
    ],
)
def test_a_new_method_reaches_whoever_made_an_instance(method, reach):
    source = "class Pass:\n    def __init__(self): ...\n"
    assert functions_in_reach(source, f"{source}    {method}") == reach


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("scale=2", "scale=LIMIT"),
        ("return x * scale", "yield x"),
        ("def h", "async def h"),
        ("import math\n", ""),
        ("import math", "import math, os"),
        ("LIMIT = 4", "LIMIT = 4\nEXTRA = 1"),
        ("LIMIT = 4", "LIMIT = 4\ndef more(): ..."),
        ("LIMIT = 4", "LIMIT = 5"),
        ("LIMIT = 4", "LIMIT = 4\nOTHER = register()"),
        ("LIMIT = 4", "LIMIT = 4\nTABLE[1] = 2"),
        ("LIMIT = 4", "LIMIT = 4\n__all__ = []"),
        ("LIMIT = 4", "LIMIT = 4\nbuild = None"),
        ("LIMIT = 4", "LIMIT = 4\ndef __getattr__(name): ..."),
        ("LIMIT = 4", "LIMIT = 4\ndef build(): ..."),
        ("LIMIT = 4", "LIMIT = 4\n@register\ndef another(): ..."),
        ("LIMIT = 4", "LIMIT = 4\nclass Another(Base): ..."),
        ('target = "abs"', 'target = "neg"'),
        ('target = "abs"', 'target = "abs"\n    other = 1'),
        ("Pass(Base)", "Pass(Other)"),
        ('register("abs")', 'register("neg")'),
        ("def helper", "@cache\ndef helper"),
        ("visitor(x)", "visitor(x: int)"),
        ("scale=2", "scale=default()"),
        ("    def call", "    def call_operator(self): ...\n    def call"),
        ("    def call", "    def __eq__(self, other): ...\n    def call"),
        ("    def call", "    def run"),
        ("import math", "from __future__ import annotations\nimport math"),
        ("import math", "import math\nfrom more import *"),
        ("import math", "import math\nfrom more import Base"),
        ("from torch import nn", "from other import nn"),
        ("nn, Tensor", "Tensor, nn"),
        ("return x * scale", "return x *"),
    ],
)
def test_anything_else_can_affect_every_test(old, new):
    assert edit(old, new) is None


def test_a_docstring_counts_in_a_file_that_reads_one():
    source = SOURCE + "USAGE = helper.__doc__"
    assert python_edit(source.encode(), source.replace("Scales.", "Adds.").encode()).reach is None
