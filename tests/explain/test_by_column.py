"""Reasons and importances, column by column."""

import numpy as np
import polars as pl
import pytest
from commands import EXAMPLES, run
from numpy.testing import assert_allclose
from support import log_loss

from deciban import AutoBayes, DecibanError, NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")


def totals(lines):
    return lines.group_by("row", "label", maintain_order=True).agg(pl.sum("decibans"))["decibans"].to_numpy()


def test_each_column_has_one_line_and_they_add_up(model, mixed):
    rows = mixed(12, 3, blanks=0.2).drop("label")
    lines = model.explain(rows)
    assert set(lines["term"]) <= {"prior", *rows.columns}
    assert not lines.select("row", "term", "label").is_duplicated().any()
    odds = 10 ** (totals(lines).reshape(12, -1) / 10)
    assert_allclose(odds / odds.sum(axis=1, keepdims=True), model.predict_proba(rows), atol=1e-9)


def test_a_group_of_many_columns_is_shared_out():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(rng.random((300, 10)) < 0.5)
    model = NaiveBayes(joint=[rows.columns], alpha=0.001).fit(rows, rows["column_3"].to_numpy())
    by_column, by_term = (model.explain(rows[:5], by=by) for by in ("column", "term"))
    assert by_column["term"].n_unique() == 11
    assert_allclose(*(np.diff(totals(lines).reshape(5, 2)) for lines in (by_column, by_term)), atol=1e-9)


def test_a_texts_lines_are_all_its_columns():
    model = AutoBayes().fit(pl.read_csv(EXAMPLES / "messages.csv"), "label")
    lines = model.explain(["claim your prize"])
    assert set(lines["term"]) == {"prior", "text"}
    assert "prize" in lines["value"]


@pytest.mark.parametrize("method", ["explain", "importances"])
def test_by_must_be_known(models, mixed, method):
    with pytest.raises(DecibanError, match="by must be"):
        getattr(models("textbook"), method)(*[mixed(1, 0)] * (method == "explain"), by="row")


def test_importances_agree_with_permutation_and_say_what_a_column_is_worth_alone():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(rng.normal(size=(6000, 5)), schema=["main", "u", "v", "slight", "noise"])
    y = (
        1.5 * rows["main"] + 1.2 * rows["u"] * rows["v"] + 0.4 * rows["slight"] + rng.logistic(size=6000) > 0
    ).to_numpy()
    rows = rows.with_columns(echo=rows["main"] + rng.normal(0, 0.7, 6000))
    model, test = AutoBayes().fit(rows[:4000], y[:4000]), rows[4000:]
    harm = {c: log_loss(model, test.with_columns(pl.col(c).shuffle(0)), y[4000:]) for c in rows.columns}
    ranked = model.importances()
    assert ranked["term"][0] == max(harm, key=harm.get) == "main"
    assert set(ranked["term"][:3]) == set(sorted(harm, key=harm.get)[-3:]) == {"main", "u", "v"}
    importance, alone = (dict(ranked.select("term", name).iter_rows()) for name in ("importance", "alone"))
    assert alone["echo"] > 3 * importance["echo"]
    assert importance["u"] > 10 * alone["u"]
    refit = AutoBayes().fit(rows[:4000]["echo"].to_frame(), y[:4000])
    assert alone["echo"] == pytest.approx(
        4.343 * (np.log(2) - log_loss(refit, test[["echo"]], y[4000:])), rel=0.25
    )


def test_a_textbook_groups_importance_is_shared_by_information():
    rows = pl.DataFrame({"tells": list("aabb") * 50, "noise": list("abab") * 50})
    ranked = NaiveBayes(joint=[("tells", "noise")], alpha=0).fit(rows, rows["tells"].to_numpy()).importances()
    assert ranked["term"].to_list() == ["tells", "noise"]
    assert_allclose(ranked["importance"], [10 * np.log10(2), 0], atol=1e-9)


@pytest.mark.usefixtures("scratch")
def test_predict_writes_each_rows_reasons():
    run(f"train {EXAMPLES / 'spies.csv'} -t Spy --weight Count --textbook --alpha 0 -q")
    (row,) = run("predict model.deciban Golfer=T Fedora=F --reasons 3").rows
    assert [row[f"reason_{rank}"] for rank in (1, 2, 3)] == ["Fedora: F", "Golfer: T", ""]
    assert float(row["decibans_1"]) == round(10 * np.log10(3 / 5 / (5 / 15)), 1)
    run(f"predict model.deciban {EXAMPLES / 'spies.csv'} --reasons 1 -o scored.csv")
    assert list(run("predict model.deciban scored.csv").rows[0])[-1] == "p_T"
    assert run("predict model.deciban Golfer=T --reasons 0").refused("--reasons")


def test_a_lone_text_is_worth_no_more_than_the_labels_hold():
    rng = np.random.default_rng(0)
    spam = rng.random(400) < 0.1
    texts = [f"{'win cash' if each else 'team lunch'} on day {rng.integers(9)}" for each in spam]
    entropy = -10 * sum(share * np.log10(share) for share in (spam.mean(), 1 - spam.mean()))
    assert 0.5 * entropy < AutoBayes().fit(texts, spam).importances()["alone"][0] <= 1.05 * entropy
