import os
import subprocess
import sys
from pathlib import Path

import pytest

# drpte follows pip's settings, which would mix real packages with the tests' tiny ones.
os.environ["PIP_CONFIG_FILE"] = os.devnull
os.environ.pop("PIP_FIND_LINKS", None)


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """A folder with NAME/model.pte, and its .ptd files, for each sample."""
    folder = tmp_path_factory.mktemp("exported")
    script = Path(__file__).parent / "formats/export_samples.py"
    done = subprocess.run([sys.executable, script, folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder
