"""Compiled code on disk is used only while it is right, and a bad cache costs only time."""

import errno
import os
import pickle
import subprocess
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import numba
import pytest

from deciban.runtime import kernel_cache, kernels

SOURCES = {
    "constants": "import numpy as np\nTABLE = np.zeros(5000)\nTABLE[2500] = 100\nSHIFT = 1000\nUNUSED = 1\n",
    "helpers": """
from deciban import made_constants
from deciban.made_constants import TABLE
from deciban.runtime.kernels import helper, loop_for
FACTOR = 2
@helper
def inner(x, extra=0):
    return x * FACTOR + extra + TABLE[2500] + made_constants.SHIFT
def outer(x):
    return inner(x) + 1
@loop_for(outer)
def _outer(x):
    return 1 + inner(x)
@helper
def unrelated(x):
    return x - 5
""",
    "kernel": """
from deciban.made_helpers import outer
from deciban.runtime.kernels import kernel
@kernel
def score(x):
    return outer(x)
""",
}


@pytest.fixture
def install(tmp_path, monkeypatch, kernel_mode):
    """A function that writes the sources with one edit, and gives their kernel as a new process would."""
    kernel_mode("compiled")
    monkeypatch.setattr(kernels, "HELPERS", {})
    monkeypatch.setattr(kernel_cache, "SHIPPED", tmp_path / "compiled")
    monkeypatch.setattr(kernel_cache, "user_cache_path", lambda name: tmp_path / "home")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def installed(old="", new=""):
        for name, source in SOURCES.items():
            path, text = tmp_path / f"{name}.py", source.replace(old, new)
            if not path.exists() or path.read_text() != text:
                path.write_text(text)
            spec = spec_from_file_location(f"deciban.made_{name}", path)
            monkeypatch.setitem(sys.modules, spec.name, module := module_from_spec(spec))
            spec.loader.exec_module(module)
        return module.score

    return installed


def run(kernel):
    """Its answer for 10, and whether that took compiling."""
    with numba.core.event.install_recorder("numba:compile") as compiles:
        return kernel.sized(1)(10), bool(compiles.buffer)


@pytest.mark.parametrize(
    ("old", "new", "answer"),
    [
        ("FACTOR = 2", "FACTOR = 3", 1131),
        ("x * FACTOR", "x + FACTOR", 1113),
        ("extra=0", "extra=7", 1128),
        ("= 100\n", "= 200\n", 1221),
        ("SHIFT = 1000", "SHIFT = 2000", 2121),
        ("1 + inner", "4 + inner", 1124),
    ],
)
def test_an_upgrade_of_a_helper_or_constant_is_noticed(install, old, new, answer):
    assert run(install()) == (1121, True)
    assert run(install(old, new)) == (answer, True)


def test_other_edits_need_no_compiling(install):
    assert run(install()) == (1121, True)
    for edit in [("UNUSED = 1", "UNUSED = 2"), ("x - 5", "x - 6"), ("FACTOR = 2", "# Why.\nFACTOR = 2")]:
        assert run(install(*edit)) == (1121, False)


def test_a_medium_job_loads_current_code_but_does_not_wait_for_new(install, kernel_mode, monkeypatch):
    run(install())
    monkeypatch.setattr(kernels.Policy, "seconds_spent", kernels.LOAD_SECONDS + 0.01)
    for edit, mode in [(("FACTOR = 2", "FACTOR = 3"), "auto"), ((), "compiled")]:
        kernel_mode("auto")
        assert not run(install(*edit))[1]
        assert kernels.Policy.mode == mode


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_cache_that_is_cut_short_is_made_again(install, tmp_path, ending, share):
    run(install())
    (file,) = tmp_path.glob(f"compiled/*/*.{ending}")
    os.truncate(file, int(file.stat().st_size * share))
    assert run(install()) == (1121, True)
    assert run(install()) == (1121, False)


def failing(code):
    def fail(*args, **kwargs):
        raise OSError(code, os.strerror(code))

    return fail


def test_a_full_disk_costs_only_time(install, monkeypatch, tmp_path):
    monkeypatch.setattr(os, "replace", failing(errno.ENOSPC))
    assert run(install()) == (1121, True)
    assert not list(tmp_path.glob("compiled/*/*"))


def test_another_user_s_cache_costs_only_time(install, monkeypatch):
    run(install())
    # Mocked, because permissions don't stop root.
    monkeypatch.setattr(pickle, "load", failing(errno.EACCES))
    monkeypatch.setattr(Path, "unlink", failing(errno.EPERM))
    kernel = install()
    assert [run(kernel), run(kernel)] == [(1121, True), (1121, False)]


def test_an_announced_job_loads_current_code_at_once(install, kernel_mode, monkeypatch):
    run(install())
    kernel_mode("auto")
    monkeypatch.setattr(kernels.Policy, "seconds_spent", 0)
    run(install())
    assert kernels.Policy.mode == "auto"
    kernels.expect(2 * kernels.LOAD_SECONDS / kernels.STEP_SECONDS)
    assert (run(install()), kernels.Policy.mode) == ((1121, False), "compiled")


@pytest.mark.parametrize("place", ["home", "chosen", "nowhere"])
def test_shipped_code_serves_a_package_that_is_read_only(install, tmp_path, monkeypatch, place):
    run(install())
    shipped = set(tmp_path.glob("compiled/*/*"))
    if place == "chosen":
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / place))
    monkeypatch.setattr(os, "access", lambda path, mode: path.is_relative_to(tmp_path / place))
    assert run(install()) == (1121, False)
    if place != "nowhere":  # Code for other types is kept where it can be.
        assert install().sized(1)(0.5) == 1102
        assert len(list(tmp_path.glob(f"{place}/*/*/*.nbc"))) == 2
    assert set(tmp_path.glob("compiled/*/*")) == shipped


def test_a_program_s_own_functions_are_cached_as_before(install):
    before = numba.config.CACHE_LOCATOR_CLASSES
    run(install())
    assert before == numba.config.CACHE_LOCATOR_CLASSES


def test_every_process_finds_the_same_digests():
    script = """
import gc, deciban.mail.learning
from deciban import AutoBayes
from deciban.runtime import dependencies, kernels
found = [each.function for each in gc.get_objects() if type(each) is kernels.Kernel]
print(*sorted(dependencies.dependency_digest(function, kernels.HELPERS) for function in found))
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second
    assert len(set(first.split())) > 10


def test_an_upgrade_clears_the_code_that_it_supersedes(install, tmp_path):
    run(install())
    (before,) = tmp_path.glob("compiled/*")
    (other := before.with_name(before.name.replace("score", "score_all"))).mkdir()
    run(install("FACTOR = 2", "FACTOR = 3"))
    assert (before.exists(), other.exists(), len(list(tmp_path.glob("compiled/*")))) == (False, True, 2)
