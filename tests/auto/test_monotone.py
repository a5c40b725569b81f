import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.isotonic import IsotonicRegression

from deciban import AutoBayes, DecibanError, load
from deciban.cli.main import main
from deciban.scorecard.monotone import _isotonic

pytestmark = pytest.mark.filterwarnings("ignore:the table lacks")
DOSES = np.linspace(-1, 11, 49)


def table(seed, n=3000):
    """The risk rises with the dose on the whole, but it dips, and in one ward it falls."""
    rng = np.random.default_rng(seed)
    dose, age, ward = rng.uniform(0, 10, n).round(1), rng.normal(size=n), rng.choice(list("abc"), n)
    odds = np.where(ward == "c", -0.2, 0.5) * (dose - 5) + np.sin(2 * dose) + age
    rows = pd.DataFrame({"dose": dose, "age": age, "ward": ward, "mass": age + rng.normal(size=n)})
    return rows.mask(rng.random(rows.shape) < 0.05), (rng.logistic(size=n) < odds).astype(int)


def steps(model, columns=("age", "ward", "mass")):
    asked = table(9, 40)[0][list(columns)]
    rows = asked.iloc[np.tile(np.arange(40), len(DOSES))].assign(dose=np.repeat(DOSES, 40))
    return np.diff(model.predict_proba(rows)[:, 1].reshape(len(DOSES), 40), axis=0)


@pytest.fixture(scope="module")
def model():
    return AutoBayes(joint=[("dose", "ward")], monotone={"dose": 1}).fit(*table(0))


def test_lines_are_those_of_isotonic_regression():
    lines = np.random.default_rng(0).normal(size=(20, 15))
    expected = [IsotonicRegression().fit_transform(np.arange(15), line) for line in lines]
    np.testing.assert_allclose(_isotonic(lines), expected, atol=1e-12)


def test_a_search_keeps_to_the_direction():
    assert steps(AutoBayes().fit(*table(0))).min() < -0.05
    held = steps(AutoBayes(monotone={"dose": 1}).fit(*table(0)))
    assert held.min() > -1e-9
    assert held.sum(axis=0).mean() > 0.3


@pytest.mark.parametrize("columns", [(), ("ward",), ("age", "ward"), ("age", "ward", "mass")])
def test_it_holds_for_any_part_of_a_row(model, columns):
    assert steps(model, columns).min() > -1e-9


def test_it_holds_after_saving_and_learning_the_opposite(model, tmp_path):
    model.save(tmp_path / "model")
    opened = load(tmp_path / "model")
    assert opened.monotone == {"dose": 1}
    rows, labels = table(1, 6000)
    assert steps(opened.partial_fit(rows, 1 - labels)).min() > -1e-9
    assert steps(opened.forget(rows, 1 - labels)).min() > -1e-9


def test_sql_gives_the_same_answers(model):
    rows = table(2, 50)[0]
    scored = duckdb.sql(model.to_sql("rows", dialect="duckdb")).df()
    np.testing.assert_allclose(scored.iloc[:, -1], model.predict_proba(rows)[:, 1], atol=1e-9)


def test_renaming_the_classes_keeps_each_ones_direction(model):
    renamed = model.merge(model).relabel({0: 2})
    assert renamed.monotone == {"dose": -1}
    np.testing.assert_allclose(steps(renamed), -steps(model), atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"monotone": {"does": 1}}, "dose"),
        ({"monotone": {"dose": 2}}, "1 to rise"),
        ({"monotone": ["dose"]}, "1 to rise"),
        ({"monotone": {"ward": 1}}, "'ward' .* monotone needs numbers"),
        ({"monotone": {"dose": 1}, "families": {"dose": "gaussian"}}, "gaussian"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(DecibanError, match=cause):
        AutoBayes(**settings).fit(*table(0, 200))


def test_a_third_class_is_refused(model):
    rows, labels = table(0, 200)
    with pytest.raises(DecibanError, match="two classes"):
        AutoBayes(monotone={"dose": 1}).fit(rows, np.arange(200) % 3)
    with pytest.raises(DecibanError, match="two classes"):
        model.merge(model).partial_fit(rows, labels + 1)


def test_the_command(tmp_path):
    rows, labels = table(0, 500)
    rows.assign(ill=labels).to_csv(data := tmp_path / "rows.csv", index=False)
    main(["train", str(data), "-t", "ill", "-qo", str(tmp_path / "model"), "--monotone", "dose=-1"])
    assert steps(load(tmp_path / "model")).max() < 1e-9
