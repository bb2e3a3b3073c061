"""Formats whose levels do not store one mode each: BSR, DIA and ELL."""

import re

from explorer.errors import TensorError
from explorer.storage.layouts.blocks import Blocks
from explorer.storage.layouts.diagonals import Diagonals
from explorer.storage.layouts.layout import Layout
from explorer.storage.layouts.padded_rows import PaddedRows

__all__ = ["Blocks", "Diagonals", "Layout", "PaddedRows", "named"]

_LONGEST = 2**31 - 1  # side of a block


def named(spelling: str) -> Layout | None:
    """The layout with this spelling, which has no spaces or capitals."""
    if not re.match(r"bsr\b", spelling):
        return {"dia": Diagonals(), "ell": PaddedRows()}.get(spelling)
    found = re.fullmatch(r"bsr\(([0-9]{1,10}),([0-9]{1,10})\)", spelling)
    if not found or not all(0 < int(side) <= _LONGEST for side in found.groups()):
        raise TensorError(
            "The format bsr needs the shape of its blocks, as two whole numbers from 1 up.", fix="Write bsr(2, 3)."
        )
    return Blocks(int(found[1]), int(found[2]))
