"""Tells product code from docs, tests and CI, by its path alone."""

import re

CODE = re.compile(
    r"\.(py|c|cc|cpp|cxx|h|hpp|inl|m|mm|cu|cuh|S|rs|swift|java|kt|glslh?|wgsl|metal|fbs|cmake)$"
    r"|(^|/)(CMakeLists\.txt|(backends|exir|kernels|configurations)/.*\.yaml)$"
)
NOT_PRODUCT = re.compile(
    r"(^|/)(tests?|testing|docs?|examples?|scripts|website|third-party|androidTest|\.[^/]+)/"
    r"|(^|/)(test_[^/]*|[^/]*_test\.\w+|conftest\.py)$"
)


def is_product_code(path: str) -> bool:
    return bool(CODE.search(path)) and not NOT_PRODUCT.search(path)
