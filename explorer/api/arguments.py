"""Arguments of the verbs: a time budget, and those that look like NumPy's but would be taken for operands."""

import functools
import warnings
from numbers import Real

from explorer.errors import TensorError
from explorer.language.syntax import lines


def budget(seconds: float) -> float:
    if not (isinstance(seconds, Real) and 0 < seconds < float("inf")):
        raise TensorError(f"The time budget is {seconds!r}.", fix="Give a positive number of seconds.")
    return seconds


def warn_of_out(source: str) -> None:
    """Called by a verb that was given `out=`, so the warning points at the verb's caller."""
    if not _names_out(source):
        message = "out= is ignored: a program returns a new result. To fill a buffer, write out[...] = the result."
        warnings.warn(message, UserWarning, stacklevel=3)


@functools.lru_cache(256)
def _names_out(source: str) -> bool:
    return any(lines.spelling(token) == "out" for token in lines.tokens(source))
