import pytest


@pytest.fixture
def quiet_pipes(monkeypatch):
    """Every pipe seems to pause after each read, so chunks end at every place they may."""
    monkeypatch.setattr("featurelang.table.chunks._is_quiet", lambda stream: True)
