"""What installing compiles is what jobs then need."""

import os
import re
import subprocess
import sys
from pathlib import Path

import deciban

JOB = """
import numpy as np
from deciban.runtime.kernels import kernel

@kernel
def total(values):
    return values[0] + values[1]

def job():
    print(total.sized(1)(np.ones(2)), total.sized(1)(np.arange(2)))
"""


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, **options)


def test_a_precompiled_job_compiles_nothing(tmp_path):
    (tmp_path / "made.py").write_text(JOB)
    env = os.environ | {
        "NUMBA_CACHE_DIR": str(tmp_path),
        "DECIBAN_KERNELS": "compiled",
        "DECIBAN_THREADS": "1",
    }
    code = """
import made
from deciban.runtime.precompiling import precompile
from numba.core.event import install_recorder
precompile(made.job)
with install_recorder("numba:compile") as compiles:
    made.job()
print(len(compiles.buffer))
"""
    assert python(code, env=env, cwd=tmp_path).stdout.splitlines() == ["2.0 1", "2.0 1", "0"]


def test_the_rehearsal_calls_every_kernel():
    code = """
from deciban.cli.rehearsal import rehearse
from deciban.runtime.precompiling import rehearsed
print(*(f"{module}.{name}" for module, name in rehearsed(rehearse)))
"""
    package = Path(deciban.__file__).parent
    written = {
        ".".join((*path.relative_to(package.parent).with_suffix("").parts, name))
        for path in package.rglob("*.py")
        for name in re.findall(r"^@kernel\ndef (\w+)", path.read_text("utf-8"), re.MULTILINE)
    }
    assert written == set(python(code).stdout.split())
