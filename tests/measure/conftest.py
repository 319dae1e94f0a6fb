import sys
from pathlib import Path

import pytest

from bot.tasks.demo import create_repository
from tests.scratch import Scratch


@pytest.fixture(scope="session")
def installed_repository(tmp_path_factory):
    """A repository of the installed ExecuTorch. Tests add commits beside `main`, never on it."""
    home = tmp_path_factory.mktemp("executorch")
    (home / "repo").mkdir()
    create_repository(home / "repo", Path(sys.executable))
    return Scratch(home / "repo", home)


@pytest.fixture(scope="module")
def executorch(installed_repository):
    """Settings are read from the checkout, so no module may start on another's last commit."""
    installed_repository.git("checkout", "-q", "--force", "--detach", "main")
    return installed_repository
