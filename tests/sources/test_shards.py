import pickle

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from deciban import DecibanWarning, read_table
from deciban.sources.options import Expected, ReadOptions
from deciban.sources.shards import shards_of
from deciban.sources.stream import Retyped, TableStream

ROWS = "".join(f"{n},{'ab'[n % 2]},c\n" for n in range(40_000))


@pytest.fixture(autouse=True)
def _small_shards(monkeypatch):
    monkeypatch.setattr("deciban.sources.shards._SHARD_BYTES", 20_000)
    monkeypatch.setattr("deciban.sources.block.BLOCK_BYTES", 30_000)


def shards(path, settled=False):
    stream = TableStream([str(path)], ReadOptions(), Expected(target="y"))
    return pickle.loads(pickle.dumps(shards_of(stream, settled)))


def joined(pieces):
    batches = [batch for shard in pieces for batch in shard.table_batches()]
    frames = [pl.DataFrame({name: batch.column(name).to_list() for name in batch.names}) for batch in batches]
    return pl.concat(frames, how="vertical_relaxed")


def test_a_large_file_is_cut_and_no_row_is_lost_or_repeated(saved, tmp_path):
    path = saved("x,y,z\n" + ROWS)
    whole = read_table(path)
    whole.write_parquet(tmp_path / "a.parquet", compression="uncompressed")
    for pieces in (shards(path), shards(tmp_path / "a.parquet")):
        assert len(pieces) > 5
        assert_frame_equal(joined(pieces), whole)


@pytest.mark.parametrize(
    "end", ["7,A,c\n", '7,a,"' + "8,b,c\n" * 9000 + '"\n'], ids=["a label", "a cut in quotes"]
)
def test_what_overturns_the_start_is_settled_first(saved, recwarn, end):
    path = saved("x,y,z\n" + ROWS + end)
    with pytest.raises(Retyped):
        joined(shards(path))
    assert_frame_equal(joined(shards(path, settled=True)), read_table(path, target="y"))


def test_a_shards_warning_reaches_the_user(saved):
    path = saved("x,y,z\n" + ROWS + "oops,a,c\n")
    with pytest.raises(Retyped):
        joined(shards(path))
    with pytest.warns(DecibanWarning, match="line 40002: 'oops'"):
        shards(path, settled=True)
