import pytest

from tests.github.driver import Hub


@pytest.fixture
def hub(tmp_path):
    with Hub(tmp_path) as running:
        yield running
