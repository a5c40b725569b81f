import pytest

from deciban.runtime.kernels import Policy


@pytest.fixture(params=["interpreted", "compiled"])
def both_modes(request, monkeypatch):
    monkeypatch.setattr(Policy, "mode", request.param)


@pytest.fixture
def compiled(monkeypatch):
    monkeypatch.setattr(Policy, "mode", "compiled")
