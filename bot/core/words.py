"""Small pieces of sentences."""

from collections.abc import Iterable


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Iterable[str], most: int = 3) -> str:
    """Names in backticks, which the renderers show as code."""
    names = list(names)
    shown = ", ".join("`" + (name[:120].replace("`", "'") or "?") + "`" for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def named(name: str) -> str:
    return listed([name])
