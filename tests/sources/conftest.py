import pytest

from deciban.sources import block


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    """So that a few hundred rows take the road of a huge file."""
    monkeypatch.setattr(block, "BLOCK_BYTES", 1500)
    monkeypatch.setattr("deciban.sources.stream._KEPT_BYTES", 0)
    monkeypatch.setattr("deciban.columns.values.spellings._FEW_ROWS", 0)
