"""What must hold for every family: order, batching, sharding and saving change nothing."""

import copy
import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import Exponential, mixed

from deciban import DecibanError, NaiveBayes, load

RECIPES = {
    "gaussian": ({"x": "gaussian", "wait": "gaussian"}, ()),
    "kernel": ({"x": "kernel"}, ()),
    "poisson": ({"visits": "poisson", "clicks": "poisson"}, ()),
    "bernoulli": ({"flag": "bernoulli", "visits": "bernoulli", "note": "bernoulli"}, ()),
    "categorical": ({"colour": "categorical", "visits": "categorical"}, ()),
    "multinomial": ({"visits": "multinomial", "clicks": "multinomial", "note": "multinomial"}, ()),
    "complement": ({"visits": "complement", "clicks": "complement", "note": "complement"}, ()),
    "date": ({"when": "date"}, ()),
    "own": ({"wait": Exponential()}, ()),
    "joint": ({"x": "gaussian", "colour": "categorical", "when": "date"}, [("x", "colour", "when")]),
}


@pytest.fixture(params=[(name, seed) for name in RECIPES for seed in (0, 1)], ids=str)
def case(request):
    name, seed = request.param
    families, joint = RECIPES[name]
    table = mixed(90, seed, blanks=0.25).select(*families, "y")
    new = lambda: NaiveBayes(families, joint, alpha=0.7)  # noqa: E731
    asked, expected = mixed(40, seed + 9), new().fit(table, "y")

    def assert_same(model, other=expected):
        assert model.classes_.tolist() == other.classes_.tolist()
        assert_allclose(
            model.predict_joint_log_proba(asked), other.predict_joint_log_proba(asked), rtol=0, atol=1e-9
        )

    return new, table, assert_same, np.random.default_rng(seed)


def pieces(table, rng):
    """Sorted by class, so that classes arrive late; the first piece is one row with many blanks."""
    table = table.sort(pl.sum_horizontal(pl.all().is_null()), descending=True)
    cuts = [1, *sorted(rng.choice(range(2, len(table)), 5, replace=False)), len(table)]
    rest = pl.concat([table[:1], table[1:].sort("y")])
    return [rest[start:stop] for start, stop in zip([0, *cuts], cuts, strict=False)]


def test_order(case):
    new, table, assert_same, rng = case
    assert_same(new().fit(table[rng.permutation(len(table))].select(reversed(table.columns)), "y"))


def test_batching(case):
    new, table, assert_same, rng = case
    model = new()
    for piece in pieces(table, rng):
        model.partial_fit(piece, "y")
    assert_same(model)
    assert_same(new().fit(iter(pieces(table, rng)), "y"))


def test_sharding(case):
    new, table, assert_same, rng = case
    merged, *shards = (new().fit(piece, "y") for piece in pieces(table, rng))
    for place in rng.permutation(len(shards)):
        merged = shards[place].merge(merged) if place % 2 else merged.merge(shards[place])
    assert_same(merged)
    assert_same(
        merged.blank().partial_fit(table[:30], "y").merge(merged.blank().partial_fit(table[30:], "y"))
    )


def test_forgetting(case):
    new, table, assert_same, rng = case
    extra = mixed(30, 5).select(table.columns).with_columns(y=pl.col("y").replace("c", "d"))
    weights = rng.random(30)
    model = new().fit(pl.concat([extra, table]), "y", [*weights, *np.ones(len(table))])
    assert_same(model.forget(extra[10:], "y", weights[10:]).forget(extra[:10], "y", weights[:10]))
    with pytest.raises(DecibanError, match="can't forget"):
        model.forget(pl.concat([table, table[:1]]), "y")
    assert_same(model)
    assert not len(model.forget(table, "y").classes_)
    assert_same(model.partial_fit(table, "y"))


def test_weights_are_repeats(case):
    new, table, assert_same, rng = case
    times = rng.integers(4, size=len(table))
    assert_same(new().fit(table, "y", times), new().fit(table[np.repeat(np.arange(len(table)), times)], "y"))


def test_saving(case, tmp_path):
    new, table, assert_same, _ = case
    new().fit(table[:50], "y").save(tmp_path / "model")
    model = load(tmp_path / "model", families=[Exponential]).partial_fit(table[50:], "y")
    assert_same(model)
    assert_same(pickle.loads(pickle.dumps(model)))
    assert_same(model.fit(table, "y"))


@pytest.mark.parametrize("joint", [(), [("a", "b")]])
def test_a_grid_that_has_to_coarsen_still_merges(joint):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {"a": rng.standard_cauchy(50_000), "b": 1e9 + rng.random(50_000), "y": rng.integers(2, size=50_000)}
    )
    whole, parts = NaiveBayes("kernel", joint).fit(table, "y"), NaiveBayes("kernel", joint)
    for piece in table.sort("a").iter_slices(7000):
        parts.partial_fit(piece, "y")
    extra = table[:3000].with_columns(pl.col("a") * 3)
    parts.partial_fit(extra, "y").forget(extra, "y")
    assert_allclose(parts.predict_proba(table[:500]), whole.predict_proba(table[:500]), atol=1e-9)
    assert all(len(levels) <= 4096 for tally in whole.model_.tallies.values() for levels in tally.levels)


def test_merge_refuses_what_differs():
    numbers, words = NaiveBayes().fit({"x": [1, 2]}, [0, 1]), NaiveBayes().fit({"x": ["a", "b"]}, [0, 1])
    for other, message in [
        (words, "'x' is number"),
        (NaiveBayes(alpha=2).fit({"x": [1, 2]}, [0, 1]), "different alpha"),
        (NaiveBayes().fit({"z": [1, 2]}, [0, 1]), "share no column"),
    ]:
        with pytest.raises(DecibanError, match=message):
            numbers.merge(other)


@pytest.mark.parametrize("form", ["dicts", "array", "documents"])
def test_rows_learned_one_at_a_time(form):
    table = mixed(60).drop("when")
    y = table.drop_in_place("y").to_list()
    X = {
        "dicts": table.to_dicts(),
        "array": table.select("x", "wait").to_numpy(),
        "documents": table["note"].to_list(),
    }[form]
    model = NaiveBayes().fit(X[:20], y[:20])
    for row in range(20, 60):
        given = copy.deepcopy(X[row : row + 1])
        model.partial_fit(given, y[row : row + 1])
        if form != "documents":  # The caller may reuse its row.
            given[0]["x" if form == "dicts" else 0] = 99
        if row == 40:
            earlier = copy.copy(model)
    assert_allclose(model.predict_proba(X), NaiveBayes().fit(X, y).predict_proba(X), atol=1e-9)
    assert earlier.class_count_.sum() == 41


def test_a_bad_single_row_fails_at_once():
    model = NaiveBayes().fit([{"x": 1.0}, {"x": 2.0}], ["a", "b"]).partial_fit([{"x": 3.0}], ["b"])
    with pytest.raises(DecibanError, match="limit is 1e140"):
        model.partial_fit([{"x": 1e200}], ["b"])
    assert model.class_count_.tolist() == [1, 2]
