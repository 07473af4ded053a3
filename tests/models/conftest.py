import pytest

from ctcasr.models.conversions import calibration_speech


@pytest.fixture(scope="session")
def speech():
    return calibration_speech()[5000:45000]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache of conversions."""
    monkeypatch.setenv("CTCASR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CTCASR_BACKEND", "int8")
    return tmp_path / "cache" / "models"


@pytest.fixture
def notes(monkeypatch):
    """The library's notes so far."""
    messages = []
    monkeypatch.setattr("ctcasr.core.errors.log.info", lambda text, *values: messages.append(text % values))
    return messages
