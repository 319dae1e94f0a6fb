"""Wraps the methods that a backend's declaration names, for the length of a lowering."""

import contextlib
import pkgutil
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from unittest.mock import patch


@contextlib.contextmanager
def wrapped(hooks: Iterable[str], wrap: Callable[[Any], Any]) -> Iterator[None]:
    """Each hook is "module:Class.method"."""
    with contextlib.ExitStack() as stack:
        for hook in hooks:
            name, _, method = hook.rpartition(".")
            if hook.partition(":")[0] in sys.modules:  # or else nothing uses that backend
                owner = pkgutil.resolve_name(name)
                stack.enter_context(patch.object(owner, method, wrap(getattr(owner, method))))
        yield
