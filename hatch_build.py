"""Compiles the kernels while the package is built, so that its first job needn't wait."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileKernels(BuildHookInterface):
    def initialize(self, version, build_data):
        self._scratch = TemporaryDirectory()
        # An editable install keeps its code where it always does, in the source tree.
        settings = {"NUMBA_CACHE_DIR": "" if version == "editable" else self._scratch.name}
        # From that folder, since pip takes it off PYTHONPATH where it is already installed as editable.
        command = [sys.executable, "-m", "deciban", "compile"]
        if subprocess.call(command, cwd=Path(self.root, "src"), env=os.environ | settings):
            self.app.display_warning("deciban's kernels weren't all compiled; jobs will compile the rest")
        for folder in Path(self._scratch.name).iterdir():
            build_data["force_include"][str(folder)] = "deciban/compiled"

    def finalize(self, version, build_data, artifact_path):
        self._scratch.cleanup()
