"""Running a command in this process, as a user would at a prompt."""

import csv
import io
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from deciban.cli.main import main

EXAMPLES = Path(__file__).parents[1] / "examples"


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.code == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))

    def column(self, name):
        return [row[name] for row in self.rows]

    def refused(self, message):
        return self.code in (1, 2) and self.err.splitlines()[-1].startswith("error: ") and message in self.err


def run(line, stdin="", terminal=False):
    out, err = (
        io.TextIOWrapper(type("Out", (io.BytesIO,), {"isatty": lambda _: terminal})(), "utf-8"),
        io.StringIO(),
    )
    with (
        redirect_stdout(out),
        redirect_stderr(err),
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()))),
    ):
        code = main(shlex.split(line))
    out.flush()
    return Ran(code, out.buffer.getvalue().decode(), err.getvalue())


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content, encoding="utf-8")


def train(content, options="", target="y"):
    """A textbook model.deciban, from a table."""
    write("train.csv", content)
    ran = run(f"train train.csv -t {target} --textbook -qf {options}")
    assert ran.code == 0, ran.err
    return ran


TAB = "size,colour,y\n1,red,A\n2,red,A\n3,blue,A\n4,blue,B\n6,blue,B\n"
TXT = "message,y\nwin cash now,spam\ncash prize,spam\nteam lunch,ham\nlunch at noon,ham\nteam notes,ham\n"
