"""Keeps plain values and compiled code between runs."""

import contextlib
import hashlib
import marshal
from collections.abc import Callable
from pathlib import Path
from typing import Any


def remembered(cache: Path, key: bytes, compute: Callable[[], Any]) -> Any:
    file = cache / hashlib.sha256(key).hexdigest()
    with contextlib.suppress(OSError):
        stored = file.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:  # another run may be writing it
            return marshal.loads(stored[32:])
    value = compute()
    with contextlib.suppress(OSError, ValueError):  # the latter if it is not plain
        content = marshal.dumps(value)
        file.write_bytes(hashlib.sha256(content).digest() + content)
    return value
