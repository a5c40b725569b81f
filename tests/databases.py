"""Real databases to run queries in. PostgreSQL is a server of the tests' own, in a temporary folder."""

import datetime as dt
import sqlite3
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from postgres_server import postgres_server, postgres_tools

TYPES = {
    pl.Float64: "DOUBLE PRECISION",
    pl.Int64: "BIGINT",
    pl.Boolean: "BOOLEAN",
    pl.Datetime: "TIMESTAMP",
    pl.Date: "DATE",
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def store(self, frame, table="rows", types=None):
        """`types` are the columns' types in the database, where they aren't the usual ones."""
        usual = {name: TYPES.get(kind.base_type(), "TEXT") for name, kind in frame.schema.items()}
        columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in (usual | (types or {})).items())
        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(table)}")
        self.connection.execute(f"CREATE TABLE {quoted(table)} ({columns})")
        rows = frame.rows()
        if self.dialect == "sqlite":
            rows = [
                [str(value) if isinstance(value, dt.date | dt.time | Decimal) else value for value in row]
                for row in rows
            ]
        marks = ", ".join(["%s" if self.dialect == "postgres" else "?"] * frame.width)
        values = ", ".join([f"({marks})"] * len(rows))
        self.connection.execute(
            f"INSERT INTO {quoted(table)} VALUES {values}", [v for row in rows for v in row]
        )

    def agrees(self, model, frame, table="rows", types=None, settings=(), **options):
        """Returns the probabilities. `settings` are run before the query."""
        self.store(frame.with_columns(id=pl.int_range(pl.len())), table, types)
        for setting in settings:
            self.connection.execute(setting)
        # The driver can't read times as text in every style.
        binary = {"binary": True} if self.dialect == "postgres" else {}
        cursor = self.connection.execute(model.to_sql(table, self.dialect, **options), **binary)
        names = [column[0] for column in cursor.description]
        assert names == [
            *frame.columns,
            "id",
            "prediction",
            *(f"p_{label}" for label in model.classes_.tolist()),
        ]
        rows = sorted((row[frame.width :] for row in cursor.fetchall()), key=lambda row: row[0])
        expected = model.predict_proba(frame)
        np.testing.assert_allclose(np.array([row[2:] for row in rows], float), expected, rtol=0, atol=1e-6)
        chosen = [model.classes_.tolist().index(row[1]) for row in rows]
        assert (expected[np.arange(len(rows)), chosen] > expected.max(axis=1) - 1e-6).all()
        return expected


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("psycopg")
    with postgres_server(postgres_tools() or pytest.skip("PostgreSQL isn't installed")) as connection:
        yield connection


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def database(request):
    if request.param == "postgres":
        connection = request.getfixturevalue("postgres")
        yield Database("postgres", connection)
        connection.execute("RESET ALL")
        return
    engine = sqlite3 if request.param == "sqlite" else pytest.importorskip("duckdb")
    connection = engine.connect(":memory:")
    yield Database(request.param, connection)
    connection.close()
