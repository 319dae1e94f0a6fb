"""Tells product code from docs, tests and CI, by its path alone."""

import re

CODE = re.compile(
    r"\.(py|c|cc|cpp|cxx|h|hpp|inl|m|mm|cu|cuh|S|rs|swift|java|kt|glslh?|wgsl|metal|fbs|cmake)$"
    r"|(^|/)(CMakeLists\.txt|(backends|exir|kernels|configurations)/.*\.yaml)$"
)
TEST_OR_DOC = re.compile(r"(^|/)(tests?|docs?|androidTest)/|(^|/)test_[^/]*$|_test\.\w+$")
# Not product code either, though an application's build may compile it.
ANCILLARY = re.compile(
    r"(^|/)((testing|examples?|scripts|website|third-party|\.[^/]+)/|conftest\.py$)"
)


def is_product_code(path: str) -> bool:
    return bool(CODE.search(path)) and not (TEST_OR_DOC.search(path) or ANCILLARY.search(path))
