"""Words for an exception."""


def describe_error(error: BaseException) -> str:
    """Takes the root cause: ExecuTorch's wrappers list every pass, which any PR can change."""
    seen = {id(error)}
    while error.__cause__ is not None and id(error.__cause__) not in seen:
        error = error.__cause__
        seen.add(id(error))
    return f"{type(error).__name__}: {error}".strip()[:20_000]
