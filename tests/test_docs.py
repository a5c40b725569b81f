"""The README, the manual and the docstrings agree with the product."""

import doctest
import importlib
import inspect
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from commands import run

import deciban
from deciban.cli.main import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = [path for path in sorted((ROOT / "src").rglob("*.py")) if ">>>" in path.read_text("utf-8")]


def blocks(page):
    """Those that are run. A `bash` block is only for reading."""
    return re.findall(r"^```(python|sh|console)\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


def check_transcript(transcript):
    """Each command prints what follows it, where a line of `...` stands for any lines."""
    for entry in transcript.split("$ deciban ")[1:]:
        line, _, shown = entry.partition("\n")
        ran = run(line)
        assert ran.code == 0, ran.err
        pattern = re.sub(r"(?m)^\\\.\\\.\\\.$", ".*", re.escape(shown.strip()).replace("\\\n", "\n"))
        assert re.fullmatch(pattern, ran.out.strip(), re.S), f"deciban {line}\n{ran.out}"


def anchors(page):
    prose = re.sub(r"^```.*?^```$", "", page.read_text("utf-8"), flags=re.M | re.S)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("COLUMNS", "88")
    namespace = {"__name__": "__main__"}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "console":
            check_transcript(code)
        else:
            ran = subprocess.run(
                ["bash", "-ec", code], capture_output=True, text=True, stdin=subprocess.DEVNULL
            )
            assert ran.returncode == 0, f"{code}\n{ran.stderr}"
            assert "error:" not in ran.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_manual_names_the_options_that_exist():
    actions = re.findall(r"^    (\w+) ", run("mail --help").out, re.M)
    helps = " ".join(run(f"{name} --help").out for name in ["", *COMMANDS, *(f"mail {a}" for a in actions)])
    manual = " ".join(page.read_text("utf-8") for page in PAGES)
    prose = re.sub(r"^```bash.*?^```$", "", manual, flags=re.M | re.S)  # Those run other programs too.
    offered, named = (set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text)) for text in (helps, prose))
    assert named - {"--headers"} == offered  # That one is spamc's.


def test_the_reference_gives_the_signatures():
    page = (ROOT / "docs/reference.md").read_text("utf-8")
    methods = {
        name: getattr(kind, name) for kind in (deciban.AutoBayes, deciban.NaiveBayes) for name in dir(kind)
    }
    public = {name: getattr(deciban, name) for name in deciban.__all__} | methods
    unlisted = {name for name in public if not name.startswith("_") and not re.search(rf"`{name}[(`]", page)}
    assert unlisted == set()
    for name, shown in re.findall(r"`(\w+)\(([^`.]*(?:\.\d[^`.]*)?)\)`", page):
        parameters = [p for p in inspect.signature(public[name]).parameters.values() if p.name != "self"]
        actual = ", ".join(p.name + f"={p.default!r}" * (p.default is not p.empty) for p in parameters)
        assert shown.replace('"', "'") == actual, name


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: str(source.relative_to(ROOT / "src")))
def test_docstrings(source):
    module = importlib.import_module(".".join(source.relative_to(ROOT / "src").with_suffix("").parts))
    failed, attempted = doctest.testmod(module)
    assert (failed, attempted > 0) == (0, True)


def test_demo(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    settings = os.environ | {"PATH": path, "TMPDIR": str(tmp_path)}
    ran = subprocess.run(["sh", ROOT / "examples/demo.sh"], capture_output=True, text=True, env=settings)
    assert ran.returncode == 0, ran.stderr
    for point in ("know next: bill_length_mm", "units seem to have changed", "Row 1: Sailing", "\nspam\t"):
        assert point in ran.stdout
    assert Path(re.search(r"Open (.*) in a browser", ran.stdout)[1]).exists()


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
