"""Runs a script in a process that has imported torch already."""

import runpy
import sys
import traceback
from unittest import mock

from ..errors import describe_error
from ..protocol import Fields


def run_script(path: str, *arguments: str) -> Fields:
    """Returns the error, unless the script would have exited with 0."""
    try:
        with mock.patch.object(sys, "argv", [path, *arguments]):
            runpy.run_path(path, run_name="__main__")
    except BaseException as error:  # a test can also exit, or skip itself
        traceback.print_exc()
        return {"error": describe_error(error)}
    return {}
