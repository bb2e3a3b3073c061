"""Opening files, compressed or not, and replacing them only once the new one is whole."""

import bz2
import errno
import gzip
import io
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, cast

from explorer.errors import TensorError
from explorer.storage import memory

COMPRESSIONS = (".gz", ".bz2")
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, "": nullcontext}
_BLOCK = 1 << 22  # bytes
Screen = Callable[
    [bytes, str], tuple[int, int] | None
]  # the lines and rows of a block of text, if it is sure to be plain


@dataclass(frozen=True)
class Source:
    """Bytes that can be read from their start any number of times. It prints as its name."""

    name: str
    place: Path | IO[bytes]  # a stream can seek, and is left open
    screen: Screen
    compression: str = ""

    def __str__(self) -> str:
        return self.name

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if not isinstance(self.place, Path):
            self.place.seek(0)
        opened = open(self.place, "rb") if isinstance(self.place, Path) else nullcontext(self.place)  # noqa: SIM115
        with opened as file, _OPENERS[self.compression](file) as stream:
            yield stream

    def start(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def unwrapped(self) -> "Source":
        """With the compression that its first bytes show, whatever its name says."""
        start = replace(self, compression="").start(4)
        found = ".gz" if start[:2] == b"\x1f\x8b" else ".bz2" if re.fullmatch(rb"BZh[1-9]", start) else ""
        return replace(self, compression=found)


def from_open(name: str, file: Any, screen: Screen) -> Source:
    """The rest of an open file. One that is in text mode, or cannot go back to its start, is copied into memory."""
    if isinstance(file, io.IOBase) and (file.closed or not file.readable()):
        raise TensorError(f"{name} cannot be read: it is {'closed' if file.closed else 'open for writing'}.")
    try:
        if isinstance(file, io.BufferedIOBase) and file.seekable() and not file.tell():
            return Source(name, cast(IO[bytes], file), screen).unwrapped()
        copy = io.BytesIO()
        while block := file.read(_BLOCK):
            copy.write(block.encode(errors="replace") if isinstance(block, str) else block)
            memory.require(copy.tell(), f"Reading {name}")
    except UnicodeError as error:
        raise TensorError(f"{name} cannot be read as text: {error}.", fix='Open it with the mode "rb".') from None
    except TensorError:
        raise
    except (ValueError, TypeError, AttributeError) as error:
        raise TensorError(f"{name} cannot be read: {reason(error)}.", fix='Open it with the mode "rb".') from None
    return Source(name, copy, screen).unwrapped()


def reason(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).rstrip(".")


@contextmanager
def replacing(path: Path) -> Iterator[Any]:
    """A binary stream that takes the place of `path` if the block ends well. A link's target is what is replaced."""
    target = Path(os.path.realpath(path))
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "It is not a writable file")
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with open(draft, "x+b") as file:
            if target.exists():
                shutil.copymode(target, draft)
            if path.suffix.lower() == ".gz":
                with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                    yield packed
            elif path.suffix.lower() == ".bz2":
                with bz2.BZ2File(file, "wb") as packed:
                    yield packed
            else:
                yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
