"""Listens to the methods that a backend's declaration names, for the length of a lowering."""

import contextlib
import pkgutil
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from unittest.mock import patch

# It gets a call's arguments, and can return a context in which to make the call.
Listener = Callable[..., contextlib.AbstractContextManager[object] | None]


@contextlib.contextmanager
def listening(*listeners: tuple[Iterable[str], Listener]) -> Iterator[None]:
    """Each listener comes with its hooks, and a hook is "module:Class.method"."""
    with contextlib.ExitStack() as stack:
        for hook, listener in ((hook, each) for hooks, each in listeners for hook in hooks):
            name, _, method = hook.rpartition(".")
            if hook.partition(":")[0] in sys.modules:  # or else nothing uses that backend
                owner = pkgutil.resolve_name(name)
                heard = _heard(getattr(owner, method), listener)
                stack.enter_context(patch.object(owner, method, heard))
        yield


def _heard(original: Callable[..., Any], listener: Listener) -> Callable[..., Any]:
    def call(*arguments: Any, **keywords: Any) -> Any:
        with listener(*arguments, **keywords) or contextlib.nullcontext():
            return original(*arguments, **keywords)

    return call
