"""The ends of a size that may be dynamic."""

from typing import Any

from torch.utils._sympy.value_ranges import bound_sympy


def largest(size: Any) -> int:
    """A size with no upper bound is taken as it was traced, which is how memory is planned."""
    if isinstance(size, int):
        return size
    upper = size.node.shape_env.bound_sympy(size.node.expr).upper
    return int(upper) if upper.is_Integer and upper < 2**31 - 1 else int(size.node.hint or 1)


def least(size: Any, program: Any) -> int:
    """Takes the range that the user asked for: tracing itself assumes sizes of 2 or more."""
    if isinstance(size, int):
        return size
    expression, ranges = size.node.expr, program.range_constraints
    if expression in ranges and not expression.is_Symbol:
        return max(1, int(ranges[expression].lower))
    lowest = {each: max(1, ranges[each].lower) for each in expression.free_symbols & ranges.keys()}
    return int(bound_sympy(expression.subs(lowest), size.node.shape_env.var_to_range).lower)
