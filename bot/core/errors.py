"""The error that a user can cure, and the one that a user causes."""

import signal
from collections.abc import Sequence
from typing import Any


class InputError(Exception):
    """Bad usage or input. The message names the cause and the cure, and is shown as it is."""


class Interrupted(SystemExit):
    """Ctrl-C. It carries what was measured by then, for a command that can report it."""

    def __init__(self, runs: Sequence[Any] = ()) -> None:
        super().__init__(128 + signal.SIGINT)
        self.runs = runs  # of the base and the head, or none
