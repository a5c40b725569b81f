import sqlite3

import numpy as np
import polars as pl
import pytest
from databases import Database

from deciban import AutoBayes, DecibanError, Family, NaiveBayes
from deciban.cli.main import main
from deciban.scorecard.gaussian_block import GaussianBlock

pytestmark = pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")


def test_every_card_with_nulls_and_new_values(database, model, mixed):
    rows = mixed(150, 1, n_classes=4, blanks=0.2).drop("label")
    rows = rows.with_columns(pl.col("colour").replace("grey", "mauve"), pl.col("code").replace(2, 5))
    assert database.agrees(model, pl.concat([rows, rows.clear(1)])).std(axis=0).max() > 0.1


@pytest.mark.parametrize("estimator", [AutoBayes(), NaiveBayes("lda"), NaiveBayes("qda")], ids=repr)
def test_a_gaussian_block_with_any_blanks(database, estimator):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=400)
    values = rng.normal(size=(400, 1)) * 3 + rng.normal(size=(400, 6)) * (1 + labels[:, None] / 2) / 3
    values = (values + rng.normal(size=(3, 6))[labels] / 3) * [1, 1e-4, 1e5, 1, 1, 1] + [0, 0, 0, 1e4, 0, 0]
    model = estimator.fit(pl.DataFrame(values[:360]), labels[:360])
    assert any(isinstance(factor, GaussianBlock) for factor, _ in model.model_.scorecard.factors)
    values = np.where(rng.random((40, 6)) < np.linspace(-0.2, 1, 40)[:, None], np.nan, values[360:])
    assert (
        database.agrees(model, pl.DataFrame(values, nan_to_null=True).fill_nan(None)).std(axis=0).min() > 0.1
    )


def test_where_exp_would_underflow(database):
    model = NaiveBayes().fit({"x": [0.0, 0.1, 1.0, 1.3]}, ["a", "a", "b", "b"])
    xs = [0.05, 0.28, 0.35, 2.0, 50.0, -1e6, 1e100, 1e200, 1e-300, float("inf"), float("nan")]
    database.agrees(model, pl.DataFrame({"x": xs}))


def test_many_columns(database):
    rng = np.random.default_rng(0)
    labels = np.arange(40) % 2
    rows = pl.DataFrame(1e3 * (rng.normal(size=(40, 250)) + 0.1 * labels[:, None]))
    database.agrees(NaiveBayes().fit(rows, labels), rows.head(3) * 0.9)


def test_many_classes(database):
    rows = pl.DataFrame({"x": [f"v{i % 7}" for i in range(300)]})
    database.agrees(NaiveBayes().fit(rows, np.arange(300) % 150), rows.head(8))


def test_a_row_that_every_class_rules_out_gets_the_priors(database):
    model = NaiveBayes(alpha=0).fit({"a": ["x", "x", "y"], "b": ["p", "p", "q"]}, [True, True, False])
    found = database.agrees(model, pl.DataFrame({"a": ["x", "x"], "b": ["q", "p"]}))
    np.testing.assert_allclose(found, [[1 / 3, 2 / 3], [0, 1]])


def test_categories_are_found_loosely(database):
    levels = ["Deep Blue", "red", "Red", "007", "1.5", "1", "01", "Éire", "12345678901234567890"]
    model = NaiveBayes("categorical").fit({"x": levels}, range(len(levels)))
    asked = [
        *levels,
        " deep  BLUE ",
        "RED",
        "7",
        "1.50",
        "1.0",
        "001",
        "ÉIRE".capitalize() + " ",
        "",
        " ",
        "12345678901234567891",
    ]
    database.agrees(model, pl.DataFrame({"x": asked}))


@pytest.mark.parametrize("n", [4, 80])
def test_numeric_codes_in_a_column_of_floats(database, n):
    codes = [i / 2 for i in range(n)]
    model = NaiveBayes("categorical").fit({"x": codes}, [i % 3 for i in range(n)])
    database.agrees(model, pl.DataFrame({"x": [*codes, 99.25, None, float("nan")]}))


def test_dates_and_truths_held_as_text(database, models, mixed):
    rows = mixed(30, 2).drop("label")
    rows = rows.with_columns(pl.col("member").replace_strict({True: "Yes", False: "no"}))
    for spelling in ("%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S.250+05:00"):
        database.agrees(
            models("textbook"), rows.with_columns(pl.col("when").dt.strftime(spelling).fill_null(""))
        )


def test_names_and_labels_stay_data(database):
    name = 'x"; DROP TABLE t; --'
    model = NaiveBayes().fit({name: ["a", "b"], "_deciban": ["a", "b"], "value": [1, 2]}, ["it's", '"); --'])
    rows = pl.DataFrame({name: ["a"], "_deciban": ["a"], "value": [1]})
    database.agrees(model, rows, table='my "rows"; --')


def test_a_schema_is_parted_from_its_table():
    model = NaiveBayes().fit({"x": ["a", "b"]}, [0, 1])
    assert 'FROM "sales"."new.rows" AS' in model.to_sql('sales."new.rows"')


def test_a_negative_count_gives_null(database):
    model = NaiveBayes("poisson").fit({"x": [1, 5]}, ["a", "b"])
    database.store(pl.DataFrame({"x": [-1]}))
    assert database.connection.execute(model.to_sql("rows", database.dialect)).fetchall() == [
        (-1, None, None, None)
    ]


class Flat(Family):
    def statistics(self, values):
        return values

    def log_likelihood(self, values, count, sums):
        return np.zeros(len(values))


@pytest.mark.parametrize(
    ("family", "values"), [("multinomial", ["win cash", "team lunch"]), (Flat(), [1.0, 2.0])]
)
def test_what_sql_cannot_score_is_refused_by_name(family, values):
    model = NaiveBayes({"note": family}).fit({"note": values, "x": ["a", "b"]}, [0, 1])
    with pytest.raises(DecibanError, match="can't score column 'note'"):
        model.to_sql("rows")


def test_export_command(tmp_path, capsys, models):
    path, model = str(tmp_path / "m"), models("textbook")
    model.save(path)
    assert main(["export", path, "--sql", "postgresql", "--table", "t"]) == 0
    assert capsys.readouterr().out == model.to_sql("t", "postgres") + "\n"
    assert main(["export", path, "--sql", "sqlit"]) == 1
    assert "did you mean 'sqlite'" in capsys.readouterr().err
    assert main(["export", path, "--sql", "sqlite", "-o", path]) == 1


def test_sqlite_with_its_own_collation_or_encoding():
    levels = [f"{first}{n}" for first in "aAé中" for n in range(20)]
    model = NaiveBayes("categorical").fit({"x": levels}, np.arange(80) % 3)

    def scored(encoding):
        connection = sqlite3.connect(":memory:")
        connection.executescript(f"PRAGMA encoding = '{encoding}'; CREATE TABLE t (x TEXT COLLATE NOCASE)")
        connection.executemany("INSERT INTO t VALUES (?)", [[level] for level in levels])
        return [row[2:] for row in connection.execute(model.to_sql("t", "sqlite"))]

    np.testing.assert_allclose(scored("UTF-8"), model.predict_proba({"x": levels}), atol=1e-6)
    with pytest.raises(sqlite3.OperationalError, match="must be in UTF-8"):
        scored("UTF-16")


@pytest.mark.parametrize(
    ("database", "name"),
    [
        *(("postgres", name) for name in ("auto", "textbook", "plain frequencies", "wide group")),
        *((dialect, name) for dialect in ("duckdb", "sqlite") for name in ("auto", "plain frequencies")),
    ],
    indirect=["database"],
)
def test_large_tables_are_packed(database, models, mixed, monkeypatch, name):
    plain = models(name).to_sql("rows", database.dialect)
    monkeypatch.setattr("deciban.export.sql.packed._LEAST_VALUES", 0)
    assert models(name).to_sql("rows", database.dialect) != plain
    database.agrees(models(name), mixed(100, 1, blanks=0.1).drop("label"))


def test_postgres_does_not_stop_to_compile_for_a_few_thousand_rows(postgres, models, mixed):
    Database("postgres", postgres).store(mixed(1, 1).drop("label"))
    postgres.execute("INSERT INTO rows SELECT rows.* FROM rows, GENERATE_SERIES(2, 20000); ANALYZE rows")
    (plan,), *_ = postgres.execute(
        "EXPLAIN (FORMAT JSON) " + models("auto").to_sql("rows", "postgres")
    ).fetchone()
    assert plan["Plan"]["Total Cost"] < 100_000  # The default of jit_above_cost.
    assert plan["Plan"]["Plan Rows"] >= 10_000
