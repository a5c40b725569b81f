"""Writing a file so that a reader, a crash or a second writer never meets half of it."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and on disk.

    An existing file keeps its permissions, and a link keeps pointing at it. A new one gets `mode`.
    """
    if Path(path).exists() and not Path(path).is_file():  # A pipe or a device can't be replaced.
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.tmp")
    with suppress(FileNotFoundError):
        mode = stat.S_IMODE(target.stat().st_mode)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            if target.exists():
                draft.chmod(mode)  # Undo the umask.
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, draft, str(draft)) and error.errno:
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
    _sync_folder(target.parent)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network file systems can't.
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Hold the right to read, change and replace `path`. Readers need no lock."""
    from filelock import FileLock

    with FileLock(f"{Path(path).resolve()}.lock"):
        yield
