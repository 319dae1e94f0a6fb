"""Programs that some tests need from the machine."""

import os
import shutil

import pytest


def needs(*programs):
    """Skips without them, except in CI, where the test then fails."""
    absent = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(absent) and "CI" not in os.environ, reason=f"no {absent}")
