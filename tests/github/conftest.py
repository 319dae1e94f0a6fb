import pytest

from tests.github.driver import Hub


@pytest.fixture
def hub(tmp_path):
    with Hub(tmp_path) as running:
        yield running


@pytest.fixture(autouse=True)
def no_certificates(monkeypatch, tmp_path):
    """The stand-in speaks plain HTTP, and loading them is a third of a publisher's time."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
