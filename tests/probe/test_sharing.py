"""torch's work is shared only where all that it depends on is the same."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.suite


def test_a_key_covers_the_model_and_torchs_state(tmp_path):
    script = Path(__file__).with_name("shared_exports.py")
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, script, tmp_path], text=True, cwd=root)
    assert dict(line.rsplit(" ", 1) for line in output.splitlines()) == {
        "first": "computed",
        "other weights": "shared",
        "another shape": "computed",
        "another attribute": "computed",
        "another global": "computed",
        "another closure": "computed",
        "another scalar tensor": "computed",
        "tied weights": "computed",
        "training": "computed",
        "no gradients": "computed",
        "another config": "computed",
        "dynamic": "computed",
        "dynamic again": "computed",
        "damaged": "computed",
        "after all that": "shared",
        "a model, outside a test": "computed",
        "a pattern": "computed",
        "that pattern again": "shared",
        "an edited pattern": "computed",
    }
