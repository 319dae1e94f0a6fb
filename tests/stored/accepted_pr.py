"""The PR whose comment is frozen in comment-1-accepted.md."""

from tests.builders import bare, case, failed, undelegated

FILES = {"op.cpp": "mine\n"}


def base(flow):
    return [case(f"test_{name}") for name in ("add", "abs", "mul", "div", "sub", "exp")]


def head(max_error=0.0011, error="KeyError: 'x'"):
    return lambda flow: [
        failed("test_add", max_error=max_error),
        bare("test_abs", outcome="failed", stage="lower", error=error),
        case("test_mul", size=9000),
        undelegated("test_div"),
        bare("test_sub", outcome="unmeasured"),
        case("test_exp"),
    ]
