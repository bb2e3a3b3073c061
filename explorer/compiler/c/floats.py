"""Spells a finite float as C. NumPy's own `str` follows the user's print options, which may drop digits."""

import numpy as np


def literal(value: np.floating) -> str:
    """The shortest that has exactly this value."""
    return repr(float(np.format_float_scientific(value))) + "f" * (value.itemsize == 4)
