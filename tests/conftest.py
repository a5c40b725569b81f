import pytest

from deciban.runtime import kernels


@pytest.fixture
def kernel_mode(monkeypatch):
    """A function that makes every kernel run "compiled" or "interpreted" from then on."""
    return lambda mode: monkeypatch.setattr(kernels.Policy, "mode", mode)
