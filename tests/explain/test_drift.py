import json
import subprocess
import sys
import warnings

import numpy as np
import polars as pl
import pytest
from commands import run
from scipy import sparse, stats

from deciban import AutoBayes, DecibanError, NaiveBayes

LETTERS = str.maketrans("0123456789", "abcdefghij")


def customers(n, seed, first=0):
    rng = np.random.default_rng(seed)
    label = rng.random(n) < 0.3
    numbers = np.arange(first, first + n)
    return pl.DataFrame(
        {
            "number": numbers,
            "height": rng.normal(66 + 3 * label, 3),
            "spend": rng.lognormal(3 + label, 1),
            "visits": rng.poisson(2 + 3 * label),
            "plan": rng.choice(["basic", "plus", "max"], n, p=[0.6, 0.3, 0.1]),
            "town": [f"t{value:x}" for value in rng.zipf(1.6, n)],
            "quarter": [f"Q{value}" for value in numbers // 400],
            "member": rng.random(n) < 0.2 + 0.5 * label,
            "joined": np.datetime64("2020-01-01") + numbers.astype("m8[D]"),
            "note": [
                " ".join(f"w{word}".translate(LETTERS) for word in rng.zipf(1.5, 9) + own) for own in label
            ],
            "label": label,
        }
    )


LEARNED, NEW = customers(1000, 0), customers(600, 1, first=1000)


@pytest.fixture(scope="module", params=[NaiveBayes(), AutoBayes(joint=())], ids=repr)
def model(request):
    return request.param.fit(LEARNED, "label")


def said(call, *arguments):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(*arguments)
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        (pl.col("spend") * 100, "units"),
        (pl.col("height") * 2.54, "units"),
        (pl.col("height") / 100, "units"),
        (pl.col("visits") / 100, "units"),
        (pl.col("plan").str.slice(0, 1), "codes"),
        (pl.col("plan").replace("basic", "standard"), "codes"),
        (pl.col("town") + " city", "codes"),
    ],
    ids=str,
)
def test_a_plain_change_is_named_once(model, change, kind):
    rows, name = NEW.with_columns(change), change.meta.output_name()
    for call in model.predict, model.decide:
        for given in rows, rows.iter_slices(200):
            (message,) = said(call, given)
            assert message.startswith(f"column {name!r} ")
            assert kind in message
    assert len(said(model.evaluate, rows, "label")) == 1
    found = model.drift(rows)
    assert (found["column"][0], found["changed"].drop_nulls().to_list()) == (name, [kind])


def test_ordinary_rows_pass_in_silence(model):
    sweep = pl.DataFrame({"height": [40, 60, 70, 200, 300, 500, 900]})
    batches = [
        NEW,
        customers(3000, 2, first=1000),
        customers(900, 3, first=9000).sample(fraction=1, shuffle=True, seed=0),
        NEW.filter("label"),
        NEW.filter(plan="max"),
        NEW.with_columns(plan=pl.lit("new"), height=300),
        NEW[:30].drop("height").join(sweep, how="cross"),
        NEW[[0] * 100].with_columns(spend=np.linspace(0, 3000, 100)),
        NEW.select(pl.when(pl.col("number") % 2 == 0).then(pl.col(name)) for name in NEW.columns),
        *(NEW.sort(name, descending=down)[:50] for name in NEW.columns for down in (False, True)),
    ]
    assert [said(model.predict, rows) for rows in batches] == [[]] * len(batches)


def test_arrays_of_numbers_and_of_codes():
    rng = np.random.default_rng(0)
    X, y = rng.integers(1, 6, (500, 3)), rng.integers(2, size=500)
    for family in "gaussian", "qda", "categorical":
        model = NaiveBayes(family).fit(X, y)
        assert said(model.predict, X) == []
        assert said(model.predict, X * [1, 100, 1])[0].startswith("column 'column_2' ")


def test_against_direct_measures():
    model = NaiveBayes({"spend": "kernel"}).fit(LEARNED, "label")
    rows = NEW.with_columns(
        pl.col("spend") * 1.5,
        pl.col("height") + 3,
        pl.col("plan").replace("max", "new"),
        member=pl.when(pl.col("number") % 4 > 0).then(True),
    )
    found = {row.pop("column"): row for row in model.drift(rows).to_dicts()}
    old, new = LEARNED["spend"], rows["spend"]
    assert found["spend"]["distance"] == pytest.approx(stats.ks_2samp(old, new).statistic)
    assert found["spend"]["new_share"] == pytest.approx(1 - new.is_between(old.min(), old.max()).mean())
    assert found["height"]["distance"] == pytest.approx(
        stats.ks_2samp(LEARNED["height"], rows["height"]).statistic, abs=0.04
    )
    levels = "basic", "plus", "max", "new"
    gaps = [(LEARNED["plan"] == level).mean() - (rows["plan"] == level).mean() for level in levels]
    assert found["plan"]["distance"] == pytest.approx(np.abs(gaps).sum() / 2)
    assert found["plan"]["new_share"] == pytest.approx(-gaps[-1])
    assert found["member"]["distance"] == pytest.approx(1 - LEARNED["member"].mean())
    assert found["member"]["blank_change"] == pytest.approx(0.25)
    assert found["joined"]["new_share"] == 1
    known, words = set(" ".join(LEARNED["note"]).split()), " ".join(rows["note"]).split()
    assert found["note"]["new_share"] == pytest.approx(np.mean([word not in known for word in words]))


def test_like_rows_are_near_and_streams_agree(model):
    found = model.drift(rows := customers(1000, 4))
    assert set(found["column"]) - {"number"} == set(rows.columns) - {"number", "label"}
    assert found["distance"].max() < 0.1
    streamed = model.drift(rows.iter_slices(70))
    np.testing.assert_allclose(streamed.sort("column")[:, 1:4], found.sort("column")[:, 1:4], atol=1e-9)
    foreign = model.drift(rows.with_columns(pl.col("note").str.replace_all("w", "v")))
    assert foreign.row(0) == ("note", pytest.approx(1, abs=0.1), 1, 0, None)
    for absent in "spend", "note", "joined":
        assert model.drift(rows.drop(absent)).row(0) == (absent, None, None, 1, None)
    with pytest.raises(DecibanError, match="0 rows"):
        model.drift(rows[:0])


def test_counts():
    X, y = np.random.default_rng(0).poisson([1, 1, 8], (300, 3)), [0, 1] * 150
    for form in np.asarray, sparse.csr_array:
        found = NaiveBayes("multinomial").fit(form(X), y).drift(form(X[:, ::-1]))
        assert found["distance"].to_list() == pytest.approx([0.7], abs=0.03)


def test_the_check_imports_no_library():
    program = """
import sys
import numpy as np
from deciban import NaiveBayes
rows = {"x": np.arange(300) ** 2 % 17 + 50.0, "c": ["a", "b", "c"] * 100}
model = NaiveBayes().fit(rows, [0, 1] * 150)
model.predict({"x": rows["x"][:9], "c": rows["c"][:9]})
before = set(sys.modules)
model.predict(rows)
print([name for name in sys.modules.keys() - before if not name.startswith("deciban.")])
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"


def test_commands(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model.deciban")
    NEW.with_columns(pl.col("spend") * 100).write_csv("new.csv")
    line = run("drift model.deciban new.csv").out.splitlines()[3]
    assert line.split()[0] == "spend"
    assert line.endswith("its units seem to have changed")
    assert json.loads(run("drift model.deciban new.csv --json").out)[0]["changed"] == "units"
    assert run("predict model.deciban new.csv").err.count("warning: column 'spend' is on another scale") == 1
