"""Finding the user's files, and opening each as plain bytes, as often as needed."""

import errno
import glob
import io
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from deciban.runtime.errors import DecibanError, listed
from deciban.sources import limits

# Each compression's suffix, first bytes and module.
COMPRESSIONS = {
    ".gz": ((b"\x1f\x8b",), "gzip"),
    ".bz2": (tuple(b"BZh%d1AY" % level for level in range(1, 10)), "bz2"),
    ".xz": ((b"\xfd7zXZ",), "lzma"),
    ".zst": ((b"\x28\xb5\x2f\xfd",), "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"),
}
ZIP = b"PK\x03\x04"


class Input:
    """A file, or a copy of what came down a pipe."""

    def __init__(self, path: str) -> None:
        self.piped = path == "-" or (Path(path).exists() and not Path(path).is_file())
        self.name = "standard input" if path == "-" else path
        self.path = self._spool(path) if self.piped else Path(path)
        self.size = self.path.stat().st_size
        self.most_unpacked = max(limits.FREELY_UNPACKED_BYTES, limits.MOST_PACKING * self.size)
        self.position = 0  # How far into the file, as stored, reading has come.
        self.encoding: str | None = None

    def _spool(self, path: str) -> Path:
        if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
            raise DecibanError("no data: name a file, or pipe the data in")
        handle, name = tempfile.mkstemp(prefix="deciban-")
        weakref.finalize(self, os.unlink, name)
        pipe = nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb")  # noqa: SIM115
        with os.fdopen(handle, "wb") as copy, pipe as stream:
            shutil.copyfileobj(stream, copy)
        return Path(name)

    @cached_property
    def suffix(self) -> str:
        """In lower case, and from under any compression's."""
        name = Path(self.name.lower())
        return (Path(name.stem) if name.suffix in (*COMPRESSIONS, ".zip") else name).suffix

    @cached_property
    def members(self) -> list[str]:
        """The files inside, if this is a zip archive."""
        with self.path.open("rb") as stored:
            if stored.read(len(ZIP)) != ZIP:
                return []
            import zipfile

            with unreadable(self.name, "a zip archive"), zipfile.ZipFile(stored) as archive:
                names = archive.namelist()
        return [name for name in names if name[-1:] != "/" and not Path(name).name.startswith(".")]

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as stored, ExitStack() as stack:
            start, plain = stored.peek(8), stored
            if self.members:
                import zipfile

                if len(self.members) > 1:
                    raise DecibanError(f"{self.name} holds {listed(self.members, 3)}; unzip it and name one")
                with unreadable(self.name, "a zip archive"):
                    plain = stack.enter_context(zipfile.ZipFile(stored).open(self.members[0]))  # type: ignore[arg-type]
            for magic, module in COMPRESSIONS.values():
                if start.startswith(magic):
                    plain = stack.enter_context(import_module(module).open(stored))
            yield stored if plain is stored else io.BufferedReader(_MeteredReader(self, stored, plain))

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def whole(self, most: int, remedy: str) -> bytes:
        pieces, size = [], 0
        with self.open() as stream:
            while max(size, self.size) <= most and (
                piece := stream.read(min(20 * self.size + 1, 64 * limits.MB))
            ):
                pieces.append(piece)
                size += len(piece)
        if max(size, self.size) > most:
            raise DecibanError(f"{self.name} is over the limit of {most // limits.MB:,} MB; {remedy}")
        return b"".join(pieces)


class _MeteredReader(io.RawIOBase):
    """Keeps track of how much of a compressed file has been read, and how much that unpacked to."""

    def __init__(self, source: Input, stored: IO[bytes], plain: Any) -> None:
        self._source, self._stored, self._plain = source, stored, plain
        self._left = source.most_unpacked

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with unreadable(self._source.name, "a whole file"):
            size: int = self._plain.readinto(buffer)
        self._source.position = self._stored.tell()
        self._left -= size
        if self._left < 0:
            raise DecibanError(
                f"{self._source.name} unpacks to over {limits.MOST_PACKING} times its size, the limit;"
                " if it is sound, unpack it first"
            )
        return size


@contextmanager
def unreadable(name: str, expected: str) -> Iterator[None]:
    """Libraries have many errors for a damaged file, down to Rust's panics. Users get one."""
    try:
        yield
    except (DecibanError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:
        cause = str(error).partition("\n")[0][:120]
        raise DecibanError(f"{name} can't be read as {expected} ({cause}); save or fetch it again") from error


def expand(pattern: str) -> list[str]:
    """The path itself if it is there, else what it matches as a glob."""
    pattern = os.path.expanduser(pattern) if pattern.startswith("~/") else pattern  # noqa: PTH111
    if pattern == "-" or os.path.lexists(pattern):
        return [pattern]
    if matches := sorted(glob.glob(pattern, recursive=True)):  # noqa: PTH207
        return matches
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), pattern)


def files_under(folder: str) -> list[str]:
    """In name order, without hidden files and other programs' bookkeeping."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__")))
        kept = [name for name in names if not name.startswith((".", "~$", "_SUCCESS", "Thumbs.db"))]
        found += [str(path) for name in sorted(kept) if (path := Path(parent, name)).is_file()]
    return found
