"""Where compiled kernels are kept: a folder for each version of each. Nothing here imports Numba."""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

SHIPPED = Path(__file__).parents[1] / "compiled"  # Filled when the package is built.


def _roots() -> list[Path]:
    """Where new code may go, best first."""
    install = sha256(os.fsencode(SHIPPED)).hexdigest()[:16]  # Installs mustn't clear each other's code.
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, f"deciban-{install}")]
    return [SHIPPED, user_cache_path("deciban") / install]


def _name(function: Callable[..., Any]) -> str:
    return f"{function.__module__.removeprefix('deciban.')}.{function.__name__}"


def is_on_disk(function: Callable[..., Any], digest: str) -> bool:
    with suppress(OSError):  # Another user's folder.
        return any(any(root.glob(f"{_name(function)}-{digest}-*/*.nbi")) for root in (SHIPPED, *_roots()))
    return False


def folder_for(function: Callable[..., Any], digest: str, numba_version: str) -> Path:
    """A folder that can be written, holding what was shipped. Failing that, the shipped one itself."""
    shipped = SHIPPED / f"{_name(function)}-{digest}-{numba_version}"
    for root in _roots():
        folder = root / shipped.name
        with suppress(OSError):
            if not folder.exists():
                _supersede(function, folder, shipped)
            if os.access(folder, os.W_OK):
                return folder
    return shipped


def _supersede(function: Callable[..., Any], folder: Path, shipped: Path) -> None:
    """Make `folder`, in place of those of the kernel's other versions."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:  # So that no one reads half a copy.
        draft = Path(scratch, folder.name)
        draft.mkdir()
        for file in shipped.glob("*.nb[ic]"):
            shutil.copyfile(file, draft / file.name)
        with suppress(OSError):  # Another process was first.
            draft.rename(folder)
    for other in folder.parent.glob(f"{_name(function)}-*"):
        if other != folder:
            shutil.rmtree(other, ignore_errors=True)


def discard(folder: Path) -> None:
    with suppress(OSError):
        for file in folder.iterdir():
            file.unlink(missing_ok=True)
