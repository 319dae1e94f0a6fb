"""Figures as people read them."""


def size(count: int) -> str:
    """Bytes, in units of 1,024."""
    for unit, scale, digits in (("GiB", 2**30, 2), ("MiB", 2**20, 2), ("KiB", 2**10, 1)):
        if abs(count) >= scale:
            return f"{count / scale:,.{digits}f} {unit}"
    return f"{count:,} B"


def signed_size(count: int) -> str:
    return f"+{size(count)}" if count > 0 else size(count)


def percent_change(base: float, head: float) -> str:
    """Keeps its sign however small it is. Empty when the base is 0."""
    if not base:
        return ""
    change = 100 * (head - base) / base
    if not change:
        return "0%"
    digits = 0 if abs(change) >= 10 else 1 if abs(change) >= 0.1 else 2
    return f"{change:+,.{digits}f}%"
