"""Segments, out-of-fold predictions and splitters."""

import json

import numpy as np
import polars as pl
import pytest
from commands import run
from sklearn import metrics
from sklearn import model_selection as selection

from deciban import DecibanError, DecibanWarning, NaiveBayes

_rng = np.random.default_rng(0)
Y = _rng.integers(3, size=240)
X = _rng.normal(Y[:, None], 1, (240, 2))
GROUPS = _rng.integers(12, size=240)


@pytest.mark.parametrize(
    "splitter",
    [selection.KFold(3), selection.StratifiedKFold(4, shuffle=True, random_state=0), selection.GroupKFold(3)],
    ids=lambda splitter: type(splitter).__name__,
)
def test_a_splitter_gives_what_cross_val_predict_does(splitter):
    groups = GROUPS if isinstance(splitter, selection.GroupKFold) else None
    chances = selection.cross_val_predict(
        NaiveBayes(), X, Y, groups=groups, cv=splitter, method="predict_proba"
    )
    for folds in splitter, splitter.split(X, Y, groups):
        found = NaiveBayes().cross_validate(X, Y, folds=folds, groups=groups)
        assert found.log_loss == pytest.approx(metrics.log_loss(Y, chances))
        np.testing.assert_allclose(found.predictions()[:, 5:], chances)
        assert found.predictions()["prediction"].to_list() == chances.argmax(axis=1).tolist()


def test_rows_keep_their_places_when_some_have_no_label_or_no_fold():
    labels = [None if row % 10 == 0 else label for row, label in enumerate(Y.tolist())]
    with pytest.warns(DecibanWarning, match="skipped 24 rows"):
        found = NaiveBayes().cross_validate(X, labels, folds=selection.TimeSeriesSplit(2))
    answers = found.predictions()
    assert answers["label"].to_list() == labels
    assert answers.drop_nulls()["row"].to_list() == [row for row in range(80, 240) if row % 10]
    learned = [row for row in range(80) if row % 10]
    assert answers["p_0"][81] == pytest.approx(
        NaiveBayes().fit(X[learned], Y[learned]).predict_proba(X)[81, 0]
    )


def test_a_row_listed_twice_counts_twice():
    learned, tested = np.r_[:100, :50], np.r_[100:240, 100:120]
    found = NaiveBayes().cross_validate(X, Y, folds=[(learned, tested)])
    chances = NaiveBayes().fit(X[learned], Y[learned]).predict_proba(X[tested])
    assert found.log_loss == pytest.approx(metrics.log_loss(Y[tested], chances))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": "5"}, "or a splitter"),
        ({"folds": [1, 2]}, "must be a pair"),
        ({"folds": [([0], [240])]}, "by position"),
        ({"folds": selection.KFold(), "time": GROUPS}, "not both"),
        ({"by": GROUPS[:5]}, "by has 5"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(DecibanError, match=message):
        NaiveBayes().cross_validate(X, Y, **options)


@pytest.mark.parametrize("copies", [1, 3])
def test_flipped_labels_are_found(copies):
    rows, labels = np.tile(X + 4 * Y[:, None], (copies, 1)), np.tile(Y, copies)
    labels[[7, 99]] = (labels[[7, 99]] + 1) % 3
    found = NaiveBayes().cross_validate(rows, labels)
    assert set(found.wrong_labels(2)["row"]) == {7, 99}
    chances = found.predictions()[:, 5:].to_numpy()
    assert found.brier_score == pytest.approx(metrics.brier_score_loss(labels, chances))


@pytest.mark.parametrize(
    "ids", [{}, {"id": [f"ID-{row:05}" for row in range(240)]}], ids=["plain", "with ids"]
)
def test_equal_rows_are_each_tested_once_and_in_their_own_segment(ids):
    rows = {"x": np.where(X[:, 0] > 1, "high", "low"), "z": np.round(X[:, 1], 1)} | ids
    found = NaiveBayes().cross_validate(rows, Y, by=GROUPS)
    answers = found.predictions()
    assert list(found.segments) == list(range(12))
    for group, segment in found.segments.items():
        own = answers.filter(group == GROUPS)
        assert segment.rows == len(own)
        assert segment.log_loss == pytest.approx(-own["label_probability"].log().mean())


def test_copies_never_vouch_for_each_other():
    order = np.random.default_rng(0).permutation(720)
    rows = {"x": np.tile([f"v{row}" for row in range(240)], 3)[order], "z": np.tile(X[:, 0], 3)[order]}
    found = NaiveBayes({"x": "categorical"}).cross_validate(rows, np.tile(GROUPS % 2, 3)[order])
    assert (found.rows, found.predictions()["prediction"].null_count()) == (720, 0)
    assert found.accuracy < 0.6


def test_a_segment_has_the_figures_of_its_rows_alone():
    shops = [None if group == 0 else "ab"[group % 2] for group in GROUPS]
    days = np.datetime64("2024-01-01") + np.arange(240)
    rows = pl.DataFrame({"x": X[:, 0], "shop": shops, "day": days, "y": Y})
    model = NaiveBayes().fit(rows["x", "y"], "y")
    for by in "shop", shops:
        segments = model.evaluate(rows.iter_slices(100), "y", by=by).segments
        assert list(segments) == ["a", "b", None]
        for shop, segment in segments.items():
            alone = model.evaluate(rows.filter(pl.col("shop").eq_missing(shop)), "y")
            assert segment.confusion == alone.confusion
            assert (segment.auc, segment.brier_score) == pytest.approx((alone.auc, alone.brier_score))
    assert [each.rows for each in model.evaluate(rows, "y", by="x").segments.values()] == [60] * 4
    assert model.evaluate(rows, "y", by="day").segments["2024-02"].rows == 29
    assert list(model.evaluate(rows, "y", by="y").segments) == [0, 1, 2]
    assert NaiveBayes().fit(X, Y).evaluate(X, Y, by=GROUPS).segments[3].rows == (GROUPS == 3).sum()
    with pytest.raises(DecibanError, match="cross_validate"):
        model.evaluate(rows, "y").wrong_labels()


def test_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = np.array(["a", "b", "c"])[np.where(np.arange(240) == 7, (Y + 1) % 3, Y)]
    rows = pl.DataFrame({"x": X[:, 0] + 9 * Y, "shop": GROUPS % 2, "y": labels})
    rows.write_csv("rows.csv")
    line = "evaluate rows.csv -t y --textbook --by shop --wrong-labels 1 --predictions out.csv"
    assert run(line).out.splitlines()[-1].split()[:2] == ["8", labels[7]]
    assert json.loads(run(f"{line} --json").out)["wrong_labels"][0]["values"]["x"] == rows["x"][7]
    written = pl.read_csv("out.csv")
    assert (written["prediction"] != written["y"]).arg_true().to_list() == [7]
    assert run("evaluate rows.csv -t y --predictions rows.csv").refused("also an input")

    NaiveBayes().fit(rows.drop("shop"), "y").save("model.deciban")
    segments = json.loads(run("evaluate model.deciban rows.csv --by Shop --json").out)["segments"]
    assert [each["rows"] for each in segments] == np.bincount(GROUPS % 2).tolist()
    assert "By segment:" in run("evaluate model.deciban rows.csv --by x").out
    assert run("evaluate model.deciban rows.csv --by shp").refused("did you mean 'shop'")


@pytest.mark.parametrize("groups", [None, "site"])
def test_every_kind_of_table_gets_the_same_folds(groups):
    rng = np.random.default_rng(0)
    labels, sites = rng.choice(list("zqamc"), 251), rng.permutation(251) % 41
    table = pl.DataFrame({"x": rng.normal(size=251), "site": [f"s{site}" for site in sites], "y": labels})
    first, *others = (
        NaiveBayes().cross_validate(form, "y", groups=groups).log_loss
        for form in (table, table.to_pandas().astype({"y": "category", "site": "category"}), table.to_dicts())
    )
    assert others == pytest.approx([first] * 2, rel=1e-9)
