"""A command that changes a model fails if, and only if, the model is as it was."""

import errno
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from commands import EXAMPLES, TAB, run, train, write

from deciban import load
from deciban.cli.main import main

pytestmark = [
    pytest.mark.usefixtures("scratch"),
    pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and signals"),
]

MAIL = EXAMPLES / "mail"
CHANGES = [
    "train one.csv -t y --textbook -f",
    "learn model.deciban train.csv",
    "forget model.deciban one.csv",
    "relabel model.deciban A=C",
    "merge model.deciban other -f",
    f"mail learn -m mail.deciban --ham {MAIL / 'meeting.eml'}",
    f"mail forget -m mail.deciban {MAIL / 'offer.eml'}",
]


@pytest.fixture(params=CHANGES, ids=lambda line: line[:11])
def line(request, kernel_mode):
    kernel_mode("interpreted")
    train(TAB)
    write("one.csv", "size,colour,y\n1,red,A\n")
    Path("other").write_bytes(Path("model.deciban").read_bytes())
    if request.param.startswith("merge"):
        train(TAB.replace("red", "green"), "-o other")
    if request.param.startswith("mail"):
        assert run(f"mail learn -m mail.deciban --spam {MAIL / 'offer.eml'}").code == 0
    return request.param


def models():
    return [path.read_bytes() for path in sorted(Path().glob("*.deciban"))]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EPIPE])
def test_output_that_cannot_be_written(line, monkeypatch, code):
    class Broken(io.StringIO):
        def write(self, text):
            raise OSError(code, os.strerror(code))

    before = models()
    monkeypatch.setattr(sys, "stdout", Broken())
    monkeypatch.setattr(sys, "stderr", Broken())
    assert (main(line.split()), models() != before) == (0, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_just_after_the_file_is_replaced(line, monkeypatch, number):
    before, replace, handler = models(), os.replace, signal.getsignal(number)
    monkeypatch.setattr(os, "replace", lambda *paths: (replace(*paths), signal.raise_signal(number)))
    assert (run(line).code, models() != before, signal.getsignal(number)) == (0, True, handler)


def test_a_save_that_fails_is_a_failure(line, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = models()
    monkeypatch.setattr(os, "fsync", full)
    ran = run(line)
    assert (ran.code in (1, 3), "No space" in ran.err, models()) == (True, True, before)


def test_an_interruption_after_the_save_says_that_it_was_saved(monkeypatch):
    train(TAB)
    monkeypatch.setattr("deciban.cli.updating.describe_size", lambda *_: signal.raise_signal(signal.SIGTERM))
    ran = run("learn model.deciban train.csv")
    assert (ran.code, "model.deciban was saved" in ran.err) == (0, True)


@pytest.mark.parametrize("redirection", [">/dev/full 2>/dev/full", ">&- 2>&-"])
def test_the_interpreter_s_exit_keeps_the_code(redirection):
    train(TAB)
    for data, code in [("train.csv", 0), ("absent.csv", 1)]:
        command = f"'{sys.executable}' -m deciban learn model.deciban {data} {redirection}"
        assert subprocess.call(command, shell=True, env=os.environ | {"PYTHONUNBUFFERED": ""}) == code
        assert load("model.deciban").class_count_.sum() == 10


def test_signals_during_shutdown_keep_the_code():
    train(TAB)
    script = (
        "import signal, sys; from deciban.cli.main import main\n"
        "code = main(); signal.raise_signal(signal.SIGTERM)\n"
        "signal.raise_signal(signal.SIGINT); sys.exit(code)"
    )
    assert subprocess.call([sys.executable, "-c", script, "relabel", "model.deciban", "A=C"]) == 0
