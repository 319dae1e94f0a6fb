"""Words for an exception."""


class Unavailable(Exception):
    """A fact cannot be had here. The message says why."""


def describe_error(error: BaseException) -> str:
    """Takes the root cause: ExecuTorch's wrappers list every pass, which any PR can change."""
    if isinstance(error, Unavailable):
        return str(error)
    seen = {id(error)}
    while error.__cause__ is not None and id(error.__cause__) not in seen:
        error = error.__cause__
        seen.add(id(error))
    return f"{type(error).__name__}: {error}".strip()[:20_000]
