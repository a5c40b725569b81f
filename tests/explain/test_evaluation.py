import json

import numpy as np
import polars as pl
import pytest
from commands import EXAMPLES, run, write
from sklearn import metrics

from deciban import AutoBayes, DecibanError, DecibanWarning, NaiveBayes
from deciban.columns.intake import as_batch, as_column
from deciban.evaluate import folds
from deciban.evaluate.ranking import Ranking
from deciban.model.examples import read_examples


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_against_scikit_learn(mixed, n_classes, weighted):
    columns = ["size", "colour", "member", "label"]
    learned, rows = (mixed(400, seed, n_classes).select(columns) for seed in (0, 1))
    model, truth = NaiveBayes().fit(learned, "label"), rows["label"].to_numpy()
    weights = np.random.default_rng(0).random(400) if weighted else np.ones(400)
    batches = rows.with_columns(w=weights).iter_slices(150)
    found, by = model.evaluate(batches, "label", "w" if weighted else None), {"sample_weight": weights}
    chances, said = model.predict_proba(rows), model.predict(rows)

    assert found.accuracy == pytest.approx(metrics.accuracy_score(truth, said, **by))
    assert found.log_loss == pytest.approx(metrics.log_loss(truth, chances, **by))
    scores = chances[:, 1] if n_classes == 2 else chances
    assert found.auc == pytest.approx(metrics.roc_auc_score(truth, scores, multi_class="ovr", **by))
    assert found.brier_score == pytest.approx(
        metrics.brier_score_loss(truth == "c1" if n_classes == 2 else truth, scores, **by)
    )
    is_class = truth[:, None] == model.classes_
    by_class = metrics.average_precision_score(is_class, chances, average=None, **by)
    assert [entry.average_precision for entry in found.classes] == pytest.approx(by_class)
    assert found.average_precision == pytest.approx(by_class[1] if n_classes == 2 else by_class.mean())
    precision, recall, _, support = metrics.precision_recall_fscore_support(truth, said, **by)
    np.testing.assert_allclose(
        [entry[1:4] for entry in found.classes], np.transpose([support, precision, recall])
    )
    np.testing.assert_allclose(
        found.to_dict()["confusion"]["counts"], metrics.confusion_matrix(truth, said, **by)
    )
    top = chances.max(axis=1)
    gaps = [
        ((top - (said == truth)) * weights)[(low < top) & (top <= low + 0.1)].sum()
        for low in np.arange(10) / 10
    ]
    assert found.calibration_error == pytest.approx(np.abs(gaps).sum() / weights.sum())

    shares = model.class_count_ / 400
    assert found.baseline.accuracy == pytest.approx(
        np.average(truth == model.classes_[shares.argmax()], weights=weights)
    )
    assert found.baseline.log_loss == pytest.approx(metrics.log_loss(truth, np.tile(shares, (400, 1)), **by))
    guesses = np.tile(shares, (400, 1))
    assert found.baseline.brier_score == pytest.approx(
        metrics.brier_score_loss(truth, guesses, pos_label="c1", **by)
    )


def test_a_threshold_gives_what_it_promises(mixed):
    model, rows = NaiveBayes().fit(mixed(500, 0), "label"), mixed(2000, 1, blanks=0.6)
    found, truth = model.evaluate(rows, "label"), rows["label"].to_numpy()
    cutoff = found.threshold(0.95)
    said = model.decide(rows, cutoff.min_probability)
    answered = np.array([label is not None for label in said])
    assert 0.1 < answered.mean() == pytest.approx(cutoff.coverage)
    assert 0.95 <= (said == truth)[answered].mean() == pytest.approx(cutoff.precision)
    assert found.cutoff(cutoff.min_probability - 0.05).precision < 0.95

    cutoff = found.threshold(0.9, "c0")
    flagged = model.predict_proba(rows)[:, 0] >= cutoff.min_probability
    assert 0.9 <= metrics.precision_score(truth == "c0", flagged) == pytest.approx(cutoff.precision)
    assert metrics.recall_score(truth == "c0", flagged) == pytest.approx(cutoff.coverage)
    assert f"{cutoff.min_probability} ({cutoff.coverage:.1%})" in str(found)


@pytest.mark.parametrize("model", [NaiveBayes(), AutoBayes()], ids=repr)
def test_rows_with_no_evidence_are_not_covered(model):
    model.fit({"x": ["a", "b"] * 20}, [0, 1] * 20)
    assert model.evaluate({"x": ["a", "b", "new", None]}, [0, 1, 0, 1]).cutoff(0) == (0, 0.5, 1)


def test_a_few_right_answers_do_not_show_99_percent():
    rows = {"x": ["a", "b"] * 10}
    found = NaiveBayes().fit(rows, [0, 1] * 10).evaluate(rows, [0, 1] * 10)
    assert found.threshold(0.9).coverage == 1
    assert found.threshold(0.99) is None


def test_a_ranking_stays_small_and_close():
    rng, ranking = np.random.default_rng(0), Ranking(1024)
    scores = 1 / (1 + np.exp(rng.normal(0, 5, 50_000)))
    hits = rng.random(len(scores)) < scores
    for part in np.split(np.arange(len(scores)), 25):
        ranking.add(scores[part], hits[part], ~hits[part])
    assert len(ranking.steps()[0]) <= 2048
    assert ranking.auc() == pytest.approx(metrics.roc_auc_score(hits, scores), abs=1e-4)
    assert hits[scores >= ranking.least_for(0.99)].mean() == pytest.approx(0.99, abs=1e-3)


def test_a_label_that_was_never_learned_is_a_mistake():
    model = NaiveBayes().fit({"x": ["a", "b"]}, [0, 1])
    with pytest.warns(DecibanWarning, match="never learned label 2"):
        found = model.evaluate({"x": ["a", "b", "b"]}, [0, 1, 2])
    assert found.accuracy == pytest.approx(2 / 3)
    assert found.confusion == {(0, 0): 1, (1, 1): 1, (2, 1): 1}
    assert np.isfinite(found.log_loss)
    assert json.dumps(found.to_dict(), allow_nan=False)


def examples_of(labels, counts=None):
    return read_examples(as_batch({"x": np.arange(len(labels))}), labels, counts)


def test_random_folds_share_out_each_class_and_each_tally():
    examples = examples_of([0, 0, 0, 1, 1], [7, 1, 2, 4, 1])
    tested = np.array([part for _, part in folds.at_random(examples, examples.counts, 5)])
    assert tested.sum(axis=0).tolist() == [7, 1, 2, 4, 1]
    assert tested[:, :3].sum(axis=1).tolist() == [2] * 5
    assert tested[:, 3:].sum(axis=1).tolist() == [1] * 5


def test_folds_in_time_learn_only_from_the_past():
    times = np.random.default_rng(0).integers(20, size=100)
    splits = list(folds.in_time_order(examples_of(times % 2), as_column("t", times), 4))
    assert len(splits) == 4
    assert all(times[learned > 0].max() < times[tested > 0].min() for learned, tested in splits)


def test_groups_and_copies_cannot_vouch_for_themselves():
    rng = np.random.default_rng(0)
    people = pl.DataFrame(
        {"person": [f"p{i}" for i in range(100)], "y": rng.integers(2, size=100), "height": rng.random(100)}
    )
    copies = pl.concat([people] * 6)
    visits = copies.with_columns(noise=rng.random(600))
    assert NaiveBayes().cross_validate(visits, "y").accuracy > 0.9
    assert NaiveBayes().cross_validate(visits, "y", groups="person").accuracy < 0.65
    assert NaiveBayes().cross_validate(copies, "y").accuracy < 0.65


def test_groups_follow_their_rows_past_those_with_no_label():
    groups, labels = np.repeat(np.arange(20), 5), [None] * 3 + [i // 5 % 2 for i in range(3, 100)]
    with pytest.warns(DecibanWarning, match="skipped 3"):
        found = NaiveBayes("categorical").cross_validate({"x": groups}, labels, groups=groups)
    assert found.rows == 97
    assert found.accuracy == found.baseline.accuracy


def test_cross_validation_leaves_the_estimator_unfitted():
    model = AutoBayes()
    assert model.cross_validate(pl.read_csv(EXAMPLES / "penguins.csv"), "species", folds=2).accuracy > 0.9
    assert not hasattr(model, "model_")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "at least 2"),
        ({"folds": 9}, "at least 9 rows"),
        ({"groups": "x"}, "at least 5 groups"),
        ({"groups": "xx"}, "did you mean 'x'"),
        ({"time": "x"}, "dates or numbers"),
        ({"time": [1, 2, None, 4, 5, 6]}, "blank in 1"),
        ({"time": "x", "groups": "x"}, "not both"),
    ],
)
def test_folds_that_cannot_be(options, message):
    with pytest.raises(DecibanError, match=message):
        NaiveBayes().cross_validate({"x": list("ababab")}, [0, 1] * 3, **options)


@pytest.mark.usefixtures("scratch")
class TestCommands:
    def test_a_model_on_data(self, mixed, models):
        rows, model = mixed(300, 1), models("textbook")
        rows.write_parquet("test.parquet")
        model.save("m")
        found = json.loads(run("evaluate m test.parquet --json").out)
        assert found["accuracy"] == pytest.approx(model.score(rows, "label"))
        out = run("evaluate m test.parquet --precision 0.9").out
        assert all(words in out for words in ("baseline", "calibration error", "Confusion", "90%"))
        assert run("evaluate m test.parquet --textbook").refused("--textbook is for cross-validating")

    def test_cross_validation(self, mixed):
        rows = mixed(200, 1, blanks=0).select("size", "shop", "when", "label")
        rows.write_csv("d.csv")
        run("train d.csv -t label --textbook -q")
        for options, settings in (
            ("--folds 3", {"folds": 3}),
            ("--group shop", {"groups": "shop"}),
            ("--time when", {"time": "when"}),
        ):
            expected = NaiveBayes().cross_validate(rows, "label", **settings).log_loss
            for source in ("d.csv -t label --textbook", "model.deciban d.csv"):
                assert json.loads(run(f"evaluate {source} {options} --json").out)[
                    "log_loss"
                ] == pytest.approx(expected)

    @pytest.mark.parametrize("option", ["", "--textbook"])
    @pytest.mark.parametrize("copies", [1, 5])
    def test_training_on_noise_is_not_flattered(self, option, copies):
        rng = np.random.default_rng(0)
        noise = pl.DataFrame(rng.integers(8, size=(400, 60))).select(
            ("v" + pl.all().cast(pl.String)).name.keep()
        )
        pl.concat([noise.with_columns(y=rng.integers(2, size=400))] * copies).write_csv("d.csv")
        ran = run(f"train d.csv -t y {option}")
        assert float(ran.out.partition("held-out rows: accuracy ")[2].partition("%")[0]) < 62
        assert "gives the label away" not in ran.err

    @pytest.mark.parametrize(
        "leak", ["f'code{y}'", "y * 100 + i / 9", "'refund' * y", "f'{2020 + y}-01-{i % 28 + 1:02}'"]
    )
    def test_a_column_that_gives_the_label_away(self, leak):
        lines = [
            f"{i % 7},{eval(leak, {'i': i, 'y': y})},{y}" for i in range(300) for y in [int(i * i % 11 < 3)]
        ]
        write("d.csv", "\n".join(["fair,leak,y", *lines]))
        assert "column 'leak' all but gives the label away" in run("train d.csv -t y --textbook").err

    def test_penguins_have_no_leak(self):
        assert run(f"train {EXAMPLES / 'penguins.csv'} -t species --textbook").err == ""
