"""The compiled screen for text files. Storage lies below the C toolchain, so `read` hands it this."""

import functools
from importlib import resources
from typing import Any

from explorer.errors import TensorError
from explorer.runtime.build.cache import ffi, library

_SMALL = 1 << 15  # bytes, which take under a millisecond line by line, and so are not worth compiling for


def counts(block: bytes, letters: str) -> tuple[int, int] | None:
    """The numbers of lines and of rows, if each line is blank or a row. None says only that a closer look is needed."""
    if len(block) < _SMALL or (screen := _compiled(letters)) is None:
        return None
    found = ffi.new("int64_t[2]")
    buffers = [ffi.from_buffer(block), found]
    return (found[0], found[1]) if screen(ffi.NULL, buffers, 0, len(block)) else None


@functools.cache
def _compiled(letters: str) -> Any:
    """Without a C compiler, files are still read."""
    try:
        code = resources.files("explorer.storage.files").joinpath("screen.c").read_text("utf-8")
        return library(f'#define LETTERS "{letters}"\n{code}').function("screen")
    except TensorError:
        return None
