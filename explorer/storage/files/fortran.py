"""Numbers on cards, as a Fortran format such as `(16I5)` or `(1P,4D20.12)` lays them out."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from explorer.errors import TensorError
from explorer.storage.files.lines import quoted, text

_FORMAT = re.compile(
    r"\((?:(?P<scale>[-+]?\d{1,2})P,?)?(?P<repeat>[1-9]\d{0,3})?\(?(?:(?P<inner>[-+]?\d{1,2})P,?)?(?:(?P<gap>\d{1,2})X,)?"
    r"(?P<letter>I|F|D|G|E[SN]?)(?P<width>[1-9]\d{0,2})(?:\.(?P<digits>\d{1,3}))?(?:E\d)?\)+",
    re.ASCII,
)
_REAL = re.compile(rb"([-+]?(?:\d+\.?\d*|\.\d+))(?:(?:E|(?=[-+]))([-+]?\d{1,9}))?")
_EXPONENTS = bytes.maketrans(b"dDqQe", b"EEEEE")
Blame = Callable[[int, str], TensorError]  # the error for a card, counted from 0, and a cause


@dataclass(frozen=True)
class Format:
    repeat: int  # numbers on a card
    width: int
    integer: bool
    digits: int  # after the point, for a number that is written without one
    scale: int  # the power of ten that divides a number without an exponent


def parse(spelling: str) -> Format | None:
    if not (found := _FORMAT.fullmatch("".join(spelling.upper().split()))):
        return None
    width, scale = int(found["width"]) + int(found["gap"] or 0), int(found["inner"] or found["scale"] or 0)
    return Format(int(found["repeat"] or 1), width, found["letter"] == "I", int(found["digits"] or 0), scale)


def numbers(cards: list[bytes], format: Format, count: int, blame: Blame) -> np.ndarray:
    """`count` of them, from cards that are all full but the last."""
    cells, fixed = _cells([card.rstrip().translate(_EXPONENTS) for card in cards], format, count)
    dtype = np.int64 if format.integer else np.float64
    data = cells.tobytes()
    as_written = format.integer or (data.count(b".") == count and (not format.scale or data.count(b"E") == count))
    if as_written and b"_" not in data:
        with suppress(ValueError, OverflowError):
            return cells.astype(dtype)
    values = np.empty(count, dtype)
    for place, cell in enumerate(cells.tolist()):
        try:
            values[place] = _number(cell.strip(), format, fixed)
        except (ValueError, OverflowError):
            what = "an integer" if format.integer else "a number"
            cause = f"{quoted(text(cell).strip())} is not {what}" if cell.strip() else "the line has too few numbers"
            raise blame(place // format.repeat, cause) from None
    return values


def stops_short(cards: list[bytes], format: Format, count: int) -> bool:
    """Whether the last card does not fill its columns, although the numbers before its last one do."""
    *before, last = (card.rstrip() for card in cards[-2:])
    fields = (count - 1) % format.repeat + 1
    if before:
        width, rest = divmod(len(before[0]), format.repeat)
        return not rest and width in (format.width, format.width - 1) and len(last) < width * fields
    return format.width * (fields - 1) < len(last) < format.width * fields and len(last) != (format.width - 1) * fields


def _cells(cards: list[bytes], format: Format, count: int) -> tuple[np.ndarray, bool]:
    """The text of each number, and whether it lay in the format's columns, where numbers may touch.

    Programs in other languages only part them by blanks, and SciPy makes each real one column too narrow.
    """
    for width in (format.width, format.width - 1):
        full = all(len(card) == width * format.repeat for card in cards[:-1])
        if width and full and sum(map(len, cards)) == width * count:
            cells = np.frombuffer(b"".join(cards), f"S{width}")
            if not (cells.view(np.uint8)[width - 1 :: width] <= ord(" ")).any():
                return cells, width == format.width
    if len(words := b" ".join(cards).split()) == count and max(map(len, words)) < 1000:
        return np.array(words), False
    size = format.width * format.repeat
    return np.frombuffer(b"".join(card[:size].ljust(size) for card in cards), f"S{format.width}", count), True


def _number(cell: bytes, format: Format, fixed: bool) -> float:
    if format.integer:
        return int(cell.replace(b"_", b"?"))
    if not (found := _REAL.fullmatch(cell.replace(b"E ", b"E+"))):
        return float(cell.replace(b"_", b"?"))  # inf, nan, or an error
    power = int(found[2] or 0)
    if fixed:
        power -= (0 if b"." in cell else format.digits) + (0 if found[2] else format.scale)
    return float(b"%sE%d" % (found[1], power))
