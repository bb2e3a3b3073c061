"""Finishes a scan whose chunks each started from nothing."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from explorer.compiler.accumulator import Accumulator
from explorer.language.functions import FUNCTIONS
from explorer.runtime.launch import jobs


def carry(array: np.ndarray, mode: int, cuts: Sequence[int], accumulator: Accumulator) -> None:
    """Combines each piece along the mode with the total of the pieces before it."""
    along, combine = np.moveaxis(array, mode, 0), FUNCTIONS[accumulator.combine].numpy
    pieces = [piece for begin, end in zip(cuts, cuts[1:], strict=False) if len(piece := along[begin:end])]
    wide = Accumulator.of(accumulator.combine, accumulator.dtype).held
    with np.errstate(all="ignore"):
        totals = [t.astype(array.dtype) for t in accumulate((p[-1:].astype(wide) for p in pieces[:-1]), combine)]
    if totals:
        jobs.in_parallel("Carrying", lambda at: accumulator.merge_arrays(pieces[at + 1], totals[at]), len(totals))
