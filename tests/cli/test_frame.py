"""What every command has in common."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from commands import TAB, run, train, write

from deciban.cli.main import COMMANDS

pytestmark = pytest.mark.usefixtures("scratch")

DECIBAN = [sys.executable, "-m", "deciban"]


def test_help_loads_nothing_heavy():
    script = (
        "import sys; from deciban.cli.main import main\n"
        "for line in ('--help', 'train --help', 'predict -h', 'help learn', 'merge -h'):\n"
        "    assert main(line.split()) == 0\n"
        "assert not {'numpy', 'polars', 'rich'} & set(sys.modules)"
    )
    assert "usage: deciban learn" in subprocess.check_output([sys.executable, "-c", script], text=True)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(name):
    assert run(f"{name} --help").out.startswith(f"usage: deciban {name}")


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("trian", 2, "did you mean 'train'?"),
        ("train --colour", 2, "see deciban train --help"),
        ("train absent.csv -t y", 1, "absent.csv: No such file"),
        ("predict absent.deciban", 1, "absent.deciban"),
    ],
)
def test_a_failure_is_one_line(line, code, message):
    ran = run(line)
    assert (ran.code, ran.out, ran.err.count("\n")) == (code, "", 1)
    assert message in ran.err


def test_control_characters_never_reach_a_terminal():
    train(TAB.replace("A", "A\x1b[2J"))
    write("new\x1b.csv", "size,\x07note\n\x1b]0;x,\x9b31m\u202e\n")
    shown = run("predict model.deciban new\x1b.csv", terminal=True)
    assert "\\x1b[2J" in shown.out
    assert "new\\x1b.csv" in shown.err
    assert (shown.out + shown.err).replace("\n", "").isprintable()
    assert "\x1b]0;x" in run("predict model.deciban new\x1b.csv").out


def test_a_closed_pipe_ends_quietly():
    train(TAB)
    write("new.csv", "size,colour\n" + "1,red\n" * 3000)
    command = [*DECIBAN, "predict", "model.deciban", "new.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_ends_quietly_and_leaves_nothing(tmp_path, monkeypatch, number):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with subprocess.Popen(
        [*DECIBAN, "train", "-", "-t", "y"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # A shell's background job ignores SIGINT.
    ) as child:
        while not any(Path().iterdir()) and child.poll() is None:  # Until it has begun to copy its input.
            time.sleep(0.02)
        time.sleep(0.05)
        child.send_signal(number)
        assert (child.wait(20), child.stderr.read()) == (128 + number, b"")
    assert not any(Path().iterdir())
