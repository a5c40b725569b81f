"""AutoBayes' recipe is a function of the rows alone, and its tallies add and subtract."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import Exponential, log_loss, mixed

from deciban import AutoBayes, DecibanError, load
from deciban.estimators.predicting import batch_for
from deciban.model.examples import read_examples
from deciban.tuning import sample


def interacting(n, seed=0):
    """With a pair of numbers, and a pair of many-levelled codes, that matter only together."""
    table, rng = mixed(n, seed), np.random.default_rng(seed + 50)
    label = table["y"].replace_strict({"a": 0, "b": 1, "c": 2}).to_numpy()
    u, shop = rng.normal(size=n), rng.integers(100, size=n)
    return table.with_columns(
        u=u,
        v=u * (label - 1) + rng.normal(size=n) / 2,
        shop=pl.Series([f"s{code}" for code in shop]).set(pl.Series(rng.random(n) < 0.05), None),
        item=pl.Series(
            [
                f"i{code}"
                for code in (shop * 7 + np.where(rng.random(n) < 0.7, label, rng.integers(3, size=n))) % 101
            ]
        ),
    )


TRAIN, TEST = interacting(3000), interacting(1000, 1)


@pytest.fixture(scope="module")
def model():
    return AutoBayes().fit(TRAIN, "y")


def assert_same(first, second, atol=1e-9):
    assert_allclose(first.predict_proba(TEST), second.predict_proba(TEST), rtol=0, atol=atol)


def test_groups_are_found(model):
    joined = [set(term.columns) for term in model.model_.terms.values()]
    assert any(columns >= {"u", "v"} for columns in joined)
    assert any(columns >= {"shop", "item"} for columns in joined)


def test_order_and_batching(model):
    shuffled = TRAIN.sample(fraction=1, shuffle=True, seed=1)
    assert_same(AutoBayes().fit(shuffled, "y"), model, atol=0)
    assert_same(AutoBayes().fit(TRAIN.select(reversed(TRAIN.columns)), "y"), model)
    assert_same(AutoBayes().fit(shuffled.sort("y").iter_slices(700), "y"), model)


def test_a_sample_stands_in_for_many_rows(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_ROWS", 2000)
    whole, streamed = AutoBayes().fit(TRAIN, "y"), AutoBayes().fit(TRAIN.sort("y", "x").iter_slices(250), "y")
    assert whole.class_count_.sum() == len(TRAIN)
    assert_same(whole, streamed)
    assert log_loss(whole, TEST, TEST["y"]) < log_loss(AutoBayes(joint=()).fit(TRAIN, "y"), TEST, TEST["y"])


def test_weights_are_repeats():
    times = np.arange(500) % 4
    assert_same(
        AutoBayes().fit(TRAIN[:500], "y", times),
        AutoBayes().fit(TRAIN[np.repeat(np.arange(500), times)], "y"),
    )


@pytest.mark.parametrize("two_classes", [False, True])
def test_interpreted_and_compiled_kernels_agree_to_the_bit(kernel_mode, two_classes):
    """Or the first fit in a process could choose other groups than the second."""
    table, models = TRAIN[:400].select("u", "v", "colour", "flag", "note"), []
    for mode in ("interpreted", "compiled"):
        kernel_mode(mode)
        models.append(AutoBayes().fit(table, TRAIN["y"][:400] == "a" if two_classes else TRAIN["y"][:400]))
    assert any(term.family in ("group", "block") for term in models[0].model_.terms.values())
    assert_same(*models, atol=0)


def test_leaving_a_row_out_equals_never_counting_it(model):
    whole = model.model_
    for row in (3, 40):
        examples = read_examples(batch_for(whole, TRAIN[row : row + 1]), "y")
        rows, without = whole.rows(examples), whole.minus(whole.counted(examples))
        for key, term in whole.terms.items():
            if term.family == "group":
                left_out = term.held_out(whole.tallies[key], whole.context(term), rows, np.ones(1))[0, :, 0]
                never = term.held_out(without.tallies[key], without.context(term), rows, np.zeros(1))[0, :, 0]
                assert_allclose(left_out - left_out[0], never - never[0], atol=0.01)


def test_factors_give_what_the_weights_were_fitted_to(model):
    whole = model.model_
    full = TEST.drop_nulls()
    rows = whole.rows(read_examples(batch_for(whole, full), "y"))
    nats = sum(
        np.tensordot(context.weights, term.held_out(tally, context, rows, np.zeros(len(full))), 1)
        for term, tally, context in whole.active_terms()
    )
    assert_allclose(
        np.diff(nats.T + whole.scorecard.log_priors + whole.scorecard.offsets),
        np.diff(model.predict_log_proba(full)),
        atol=1e-3,
    )


def test_shards_of_a_blank_merge_to_the_model(model, tmp_path):
    model.blank().save(tmp_path / "blank")
    first, second = (
        load(tmp_path / "blank").partial_fit(part, "y") for part in TRAIN.sort("y").iter_slices(1600)
    )
    assert_same(first.merge(second), model)
    with pytest.raises(DecibanError, match="different recipes"):
        model.merge(AutoBayes().fit(TRAIN[:300], "y"))


def test_forgetting_restores_the_tallies(model, tmp_path):
    model.save(tmp_path / "model")
    changed = load(tmp_path / "model")
    assert_same(changed, model, atol=0)
    extra = TEST[:200].with_columns(pl.col("y").replace("c", "new"))
    assert "new" in changed.partial_fit(extra, "y").predict(extra)
    changed.forget(extra, "y")
    for key, tally in model.model_.tallies.items():
        after, before = changed.model_.tallies[key].state(), tally.state()
        for name in before.keys() - {"peak", "low"}:  # These two track the rounding of a block's sums.
            np.testing.assert_equal(after[name], before[name])
    assert_same(changed, model, atol=1e-6)


@pytest.mark.parametrize("size", [50, 3000])
def test_growing_from_fifty_rows(size):
    table = TRAIN.drop("u", "v", "shop", "item")
    grown = AutoBayes().fit(table[:50], "y")
    for piece in table[50:].iter_slices(size):
        grown.partial_fit(piece, "y")
    assert log_loss(grown, TEST, TEST["y"]) < 1.07 * log_loss(
        AutoBayes(joint=()).fit(table, "y"), TEST, TEST["y"]
    )


def test_growing_from_nothing_one_row_at_a_time():
    grown, table = AutoBayes(), TRAIN.select("x", "colour", "y")[:150]
    for row in table.to_dicts():
        grown.partial_fit([row], "y")
    assert log_loss(grown, TEST, TEST["y"]) < 1.1 * log_loss(AutoBayes().fit(table, "y"), TEST, TEST["y"])


def test_the_users_own_choices(tmp_path):
    families = {
        "x": "gaussian",
        "wait": Exponential(),
        "visits": "poisson",
        "clicks": "multinomial",
        "note": "ignore",
    }
    chosen = AutoBayes(families, joint=[("u", "v")]).fit(TRAIN, "y")
    assert [term.columns for term in chosen.model_.terms.values() if term.family == "group"] == [("u", "v")]
    assert log_loss(chosen, TEST, TEST["y"]) < 0.9 * log_loss(
        AutoBayes(families, joint=()).fit(TRAIN, "y"), TEST, TEST["y"]
    )
    chosen.save(tmp_path / "model")
    assert_same(load(tmp_path / "model", [Exponential]), chosen, atol=0)
    assert_same(chosen.relabel({"a": "aa"}), load(tmp_path / "model", [Exponential]))


def test_many_weak_columns_add_up():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2500)
    X = rng.normal(size=(2500, 700)) + np.outer(y, rng.choice([-0.15, 0.15], 700))
    model = AutoBayes().fit(X[:1400], y[:1400]).partial_fit(X[1400:1500], y[1400:1500])
    assert model.score(X[1500:], y[1500:]) > 0.87


@pytest.mark.parametrize(("n_rows", "width", "n_classes"), [(600, 1500, 2), (2000, 6, 150)])
def test_many_columns_or_classes(n_rows, width, n_classes):
    rng = np.random.default_rng(0)
    y, centres = rng.integers(n_classes, size=n_rows + 500), np.zeros((n_classes, width))
    centres[:, :6] = rng.normal(size=(n_classes, 6)) * 4
    X = centres[y] + rng.normal(size=(len(y), width))
    assert AutoBayes().fit(X[:n_rows], y[:n_rows]).score(X[n_rows:], y[n_rows:]) > 0.8
