import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.suite

WRITE = """
import pathlib, sys
from bot.suites.generated.catalogue import write_catalogue
write_catalogue(pathlib.Path(sys.argv[1]))
"""


def test_torchs_tables_are_read_without_the_packages_of_its_tests(tmp_path):
    """executorch 1.6.0 no longer brings them."""
    for name in ("expecttest", "hypothesis"):
        (tmp_path / f"{name}.py").write_text("raise ModuleNotFoundError(__name__)")
    file, environ = tmp_path / "ops.json", os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", WRITE, file], env=environ, check=True)
    assert {"torch.add", "torch.nn.Conv2d"} <= json.loads(file.read_text()).keys()
