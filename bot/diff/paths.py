"""Says what kind of file a path names. No other module decides what is a test."""

import re
from typing import Literal

PathKind = Literal["test", "doc", "tooling", "example", "product", "data"]

TEST_MODULE = re.compile(r"(^|/)test_[^/]*\.py$|_test\.py$")  # pytest collects these
TEST = re.compile(r"(^|/)((tests?|androidTest)/|(test_[^/]*|conftest\.py)$)|_test\.\w+$")
DOC = re.compile(r"(^|/)docs?/")
TOOLING = re.compile(
    r"(^|/)((testing|scripts|website|third-party|benchmarks?|\.[^/]+)/|bench(mark)?_[^/]*$)"
    r"|_benchmark\.\w+$"
)
EXAMPLE = re.compile(r"(^|/)examples?/")
CODE = re.compile(
    r"\.(py|c|cc|cpp|cxx|h|hpp|inl|m|mm|cu|cuh|S|rs|swift|java|kt|glslh?|wgsl|metal|fbs|cmake)$"
    r"|(^|/)(CMakeLists\.txt|(backends|exir|kernels|configurations)/.*\.yaml)$"
)
KINDS: dict[PathKind, re.Pattern[str]] = {
    "test": TEST,
    "doc": DOC,
    "tooling": TOOLING,
    "example": EXAMPLE,
    "product": CODE,
}
# Neither a compiler nor a native library reads these, wherever they lie.
INERT = re.compile(
    r"(^|/)(BUCK|TARGETS|LICENSE|CODEOWNERS|\.gitignore|\.clang-format)$|\.(md|rst)(\.in)?$"
    r"|(?<!build_variables)\.bzl(\.in)?$"  # CMake takes its lists of sources from that one
)
COMPILED = re.compile(
    r"\.(c|cc|cpp|cxx|h|hpp|inc|inl|m|mm|cu|cuh|S|glslh|wgsl|metal|cmake|in|patch)$"
    r"|(^|/)CMakeLists\.txt$"
)


def kind_of(path: str) -> PathKind:
    return next((kind for kind, pattern in KINDS.items() if pattern.search(path)), "data")
