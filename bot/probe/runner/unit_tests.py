"""Keeps ExecuTorch's own unit tests to what any machine can run, with the same result each time."""

import re
import socket
import sys
from pathlib import Path
from typing import Any

import pytest

# Upstream runs these apart, or with retries. Here they would cost hours, or fail by chance.
UNFIT_MARKS = {"slow", "xlarge", "flaky"}
IMPORTS_FROM_THE_ROOT = re.compile(rb"(?m)^\s*(from|import) (backends|examples|exir)\b")


def pytest_configure() -> None:
    sys.addaudithook(_skip_on_network)


def pytest_collectstart(collector: pytest.Collector) -> None:
    """Upstream starts pytest in the repository's root, for which the package stands in."""
    is_file = isinstance(collector, pytest.Module)
    if is_file and IMPORTS_FROM_THE_ROOT.search(collector.path.read_bytes()):
        sys.path.append(str(Path(str(sys.modules["executorch"].__file__)).parent))


def pytest_itemcollected(item: pytest.Item) -> None:
    if marks := UNFIT_MARKS & {mark.name for mark in item.iter_markers()}:
        item.add_marker(pytest.mark.skip(f"it is marked {min(marks)}"))


def _skip_on_network(event: str, arguments: tuple[Any, ...]) -> None:
    """A skip is no `Exception`, so no library catches it and tries again."""
    is_connecting = event == "socket.connect" and arguments[0].family != socket.AF_UNIX
    if is_connecting or event == "socket.getaddrinfo":
        pytest.skip("it needs the network", allow_module_level=True)
