"""What differs between machines. The passes take every size and threshold of their tuning from here."""

from dataclasses import dataclass

import numpy as np

from explorer.language.functions import SINGLE_LOSS
from explorer.language.typing import typed


@dataclass(frozen=True)
class Target:
    """Code for one target is right on every other. Tests pass a tiny one to reach each strategy on small data."""

    vector: int  # bytes
    register_tile: tuple[int, int]  # rows and vectors: three quarters of the registers
    register_run: int = 256  # bytes of a register tile along one index
    cache_tile: tuple[int, int, int] = (8, 32, 256)  # register tiles down and across, and terms
    jam: int = 4  # sums of products that run side by side, where a register tile cannot hold them
    square_tile: int = 64  # the side of a tile for an operand that lies across the loops
    diagonal_run: int = 1024  # rows whose sums stay in the first cache while the diagonals of a matrix pass
    cached_rows: int = 2**12  # so many stay in the cache, and need no prefetch
    workspace: int = 2**22  # the longest row that gets a dense workspace

    # Where plain code gives way.
    tunes: bool = True
    plain_points: int = 2**16  # in all the loops
    plain_entries: int = 2**17  # in one sparse operand
    plain_merges: int = 2**14  # likewise, for a merge alone
    reuse: tuple[int, int] = (64, 16)  # the least extent and number of terms that are worth a two-way tile
    few: int = 16  # iterations, too few to share among threads
    short_row: int = 64  # terms, so few that visiting the gaps among them costs little

    single_run: int = SINGLE_LOSS  # terms that are added up in single precision
    grain: int = 150_000  # units of work in a chunk, which take some 100 microseconds
    strip: int = 8_000  # and in a strip of fused nests, whose data stays in the cache
    poll: int = 2**23  # operations between two looks for Ctrl-C

    def lanes(self, expr: typed.Expr) -> int:
        """How many of its widest values a vector holds. Bytes count as two, or a register tile would be too long."""
        return max(self.vector // max(2, *(node.dtype.itemsize for node in typed.walk(expr))), 1)


_AVX512 = bool(np._core._multiarray_umath.__cpu_features__.get("AVX512F"))  # type: ignore[attr-defined]
HOST = Target(64, (6, 4), cache_tile=(22, 32, 512)) if _AVX512 else Target(32, (6, 2))


@dataclass(frozen=True)
class Gpu(Target):
    """A CUDA device, and what its mappings must know of the statement's matrices. It gets none of the CPU's tuning."""

    vector: int = 16
    register_tile: tuple[int, int] = (4, 4)  # entries, down and across
    tunes: bool = False
    plain_points: int = 0
    block: int = 256  # threads
    shared_tile: tuple[int, int, int] = (64, 64, 16)  # entries down and across, and terms
    piece: int = 16  # entries of a long row for each lane that works on it
    skew: int = 4  # times a piece, or the mean row, from which the longest row is worth the cuts
    scanned: int = 256  # entries of a vector's scan for each thread, at least
    crowd: int = 2**14  # threads, fewer than which leave most of a device idle
    grid: int = 2**16  # blocks at most; their loops stride over the rest
    batch: int = 2**27  # terms that are sorted at once, at most
    row: int = 32  # the mean length of a row, rounded up to a power of two
    longest_row: int = 0  # roughly, as a power of four


GPU = Gpu()
