import pytest

from bot.core.patterns import Patterns
from tests.builders import case

CASE = case(test="operators/test_add.py::test_add_dtype[xnnpack-float32]", index=1)
FILE = case(test="out/models/net.pte")


@pytest.mark.parametrize(
    ("each", "pattern", "matches"),
    [
        (CASE, CASE.id, True),
        (CASE, CASE.test, True),
        (CASE, "test_add_dtype", True),
        (CASE, "test_add_dtype[xnnpack-float32]", True),
        (CASE, "test_add_dtype[xnnpack-float32]#1", True),
        (CASE, "test_add_dtype[xnnpack-*]", True),
        (CASE, "test_add.py::test_add_dtype", True),
        (CASE, "operators/test_add.py", True),
        (CASE, "operators/", True),
        (CASE, "*float32*", True),
        (CASE, "test_add", False),
        (CASE, "test_add_dtype[xnnpack-float32]#0", False),
        (CASE, "test_add_dtyp[e]", False),
        (CASE, "test_add_dtype[vulkan*]", False),
        (FILE, "net.pte", True),
        (FILE, "./out/models/net.pte", True),
        (FILE, "out/*.pte", True),
        (FILE, "et.pte", False),
    ],
)
def test_patterns_as_people_type_them(each, pattern, matches):
    assert bool(Patterns([pattern]).matching(each)) == matches
