"""The examples in the README, the manual and the docstrings all run."""

import doctest
import importlib
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = [path for path in sorted((ROOT / "src").rglob("*.py")) if ">>>" in path.read_text("utf-8")]


def blocks(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    namespace = {"__name__": "__main__"}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            ran = subprocess.run(
                ["bash", "-ec", code], capture_output=True, text=True, stdin=subprocess.DEVNULL
            )
            assert ran.returncode == 0, f"{code}\n{ran.stderr}"
            assert "error:" not in ran.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: str(source.relative_to(ROOT / "src")))
def test_docstrings(source):
    module = importlib.import_module(".".join(source.relative_to(ROOT / "src").with_suffix("").parts))
    failed, attempted = doctest.testmod(module)
    assert (failed, attempted > 0) == (0, True)


def test_demo():
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    ran = subprocess.run(
        ["sh", ROOT / "examples/demo.sh"], capture_output=True, text=True, env=os.environ | {"PATH": path}
    )
    assert ran.returncode == 0, ran.stderr
    assert "T (50.7%)" in ran.stdout


def test_the_family_of_the_architecture_page(tmp_path):
    page, package = ROOT / "docs/architecture.md", tmp_path / "deciban"
    shutil.copytree(ROOT / "src/deciban", package)
    (package / "terms/textbook/exponential.py").write_text(blocks(page)[0][1])
    line, registry = (
        re.search(r'^"exponential".*', page.read_text("utf-8"), re.MULTILINE),
        package / "terms/registry.py",
    )
    registry.write_text(registry.read_text().replace("_TERMS = {", "_TERMS = {" + line[0]))
    program = """
from deciban import NaiveBayes, load
NaiveBayes("exponential").fit({"wait": ["1", "2", "7", "10"]}, list("aabb")).save("model")
print(load("model").predict_proba({"wait": [2]})[0, 0])
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    short, long = (rate * math.exp(-2 * rate) for rate in (3 / 4, 3 / 18))
    assert float(printed) == pytest.approx(short / (short + long))
