import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from deciban.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples" / "mail"


@pytest.fixture(scope="session")
def taught_once(tmp_path_factory):
    path = tmp_path_factory.mktemp("mail") / "model"
    assert not main(
        ["mail", "learn", "-m", str(path), f"--spam={EXAMPLES}/spam.mbox", f"--ham={EXAMPLES}/ham.mbox"]
    )
    return path


@pytest.fixture
def model(taught_once, tmp_path, monkeypatch):
    """The default model, which has learned the examples. They are in the current folder."""
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DECIBAN_MAIL_MODEL", str(tmp_path / "model"))
    return Path(shutil.copy(taught_once, tmp_path))


@pytest.fixture
def mail(model, capsys):
    """Runs `deciban mail ...` in this process, and gives its exit code, output and complaints."""

    def run(command):
        capsys.readouterr()
        return main(["mail", *command.split()]), *capsys.readouterr()

    return run


@pytest.fixture
def command():
    return [sys.executable, "-m", "deciban", "mail"]


@pytest.fixture
def piped(model, command):
    """Runs it as a delivery agent would."""

    def run(words, raw=b"", **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 60} | options
        return subprocess.run([*command, *words.split()], input=raw, **options)

    return run
