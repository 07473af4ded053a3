import pytest

import ctcasr


@pytest.fixture
def score(tmp_path):
    """Score two files with these contents."""

    def run(reference, hypothesis, names=("ref", "hyp"), **options):
        for name, text in zip(names, (reference, hypothesis), strict=True):
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return ctcasr.score(*(tmp_path / name for name in names), **options)

    return run


@pytest.fixture
def notes(monkeypatch):
    """The library's notes so far."""
    messages = []
    monkeypatch.setattr("ctcasr.core.errors.log.info", lambda text, *values: messages.append(text % values))
    return messages
