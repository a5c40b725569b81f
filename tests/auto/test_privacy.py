"""What has been forgotten, and what says nothing, is in nothing that a model writes."""

import pickle

import numpy as np
import polars as pl
import pytest

from deciban import AutoBayes, NaiveBayes, load


@pytest.fixture
def written(tmp_path):
    def everything(model):
        model.save(tmp_path / "model")
        model.report(tmp_path / "report.html")
        files = b"".join((tmp_path / name).read_bytes() for name in ("model", "report.html"))
        return (files + pickle.dumps(model)).decode("latin1").lower()

    return everything


def towns(n, seed=0):
    """Quixtown matters together with age, so groups and pairs list it."""
    rng = np.random.default_rng(seed)
    names = ["Quixtown", *(f"Town {letter}" for letter in "ABCDEFGHIJK")]
    town, age = rng.choice(12, n, p=[0.23, *[0.07] * 11]), rng.integers(18, 90, n)
    label = np.where((age > 50) ^ (town < 3), "yes", "no")
    return pl.DataFrame({"town": np.take(names, town), "age": age, "size": rng.normal(size=n), "y": label})


def parted(table):
    return table.filter(town="Quixtown"), table.filter(pl.col("town") != "Quixtown")


def test_a_forgotten_category_is_gone_and_can_come_back(written):
    gone, kept = parted(table := towns(1200))
    model = AutoBayes().fit(table, "y")
    assert any("Quixtown" in str(term.spec()) for term in model.model_.terms.values())
    model.forget(gone, "y")
    assert "quixtown" not in written(model) + model.to_sql("t").lower()
    assert model.score(kept, "y") > 0.95
    model.partial_fit(gone, "y")
    assert "Quixtown" in model.model_.levels("town")
    assert not model.forget(table, "y").class_count_.any()


@pytest.mark.parametrize("shard_first", [False, True])
def test_an_earlier_shard_still_merges(shard_first, tmp_path):
    (gone, kept), later = parted(towns(1200)), towns(300, seed=1)
    model = AutoBayes().fit(pl.concat([gone, kept]), "y")
    shard = model.blank().partial_fit(later, "y")
    model.forget(gone, "y").save(tmp_path / "model")
    model = load(tmp_path / "model")
    merged = shard.merge(model) if shard_first else model.merge(shard)
    expected = model.merge(model.blank().partial_fit(later, "y"))
    assert merged.predict_proba(later) == pytest.approx(expected.predict_proba(later), abs=0.01)
    assert not merged.forget(later, "y").forget(kept, "y").class_count_.any()


@pytest.mark.parametrize("kind", [AutoBayes, NaiveBayes])
@pytest.mark.parametrize("by_relabel", [False, True])
def test_words_and_categories_go_with_their_rows(kind, by_relabel, written):
    table, secret = towns(600), pl.col("town") == "Quixtown"
    table = table.with_columns(
        note=pl.format("{} said {} today", pl.when(secret).then(pl.lit("Zyxwvut")).otherwise("town"), "y"),
        y=pl.when(secret).then(pl.lit("other")).otherwise("y"),
    )
    model = kind(families={"note": "text"}).fit(table[:500], "y").partial_fit(table[500:], "y")
    assert "zyxwvut" in written(model)
    model = model.relabel({"other": None}) if by_relabel else model.forget(parted(table)[0], "y")
    assert not [spelling for spelling in ("quixtown", "zyxw", "wvut") if spelling in written(model)]
