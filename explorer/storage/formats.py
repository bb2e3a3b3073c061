"""Storage formats: one kind of level for each mode, and the order of the modes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from explorer.errors import TensorError
from explorer.storage import layouts
from explorer.storage.levels import COMPRESSED, DENSE, KINDS
from explorer.storage.levels.kind import Kind

_MATRICES = {"csr": "ds", "csc": "ds:1,0", "dcsr": "ss", "dcsc": "ss:1,0"}
NAMES = ("dense", "csr", "csc", "coo", "dcsr", "dcsc", "csf")
LAYOUTS = ("bsr(2, 2)", "dia", "ell")


@dataclass(frozen=True, eq=False)
class Format:
    """`levels` has one of TACO's letters for each level; level `k` stores mode `modes[k]`. It equals its spellings.

    BSR, DIA and ELL have the letters of CSR, which say how loops meet their entries. Their layout has their own levels.
    """

    levels: str
    modes: tuple[int, ...]
    _layout: layouts.Layout | None = None

    @property
    def is_dense(self) -> bool:
        return _is_dense(self.levels)

    @property
    def _kinds(self) -> tuple[Kind, ...]:
        return _kinds(self.levels)

    @property
    def _by_rows(self) -> bool:
        """Whether it is CSR or CSC, which SciPy shares with us and the runtime has routines for."""
        return self.levels == DENSE.letter + COMPRESSED.letter and not self._layout

    @property
    def _updated(self) -> Format:
        """That of an update's result. BSR and DIA, which change what is present, are only made when asked for."""
        return CSR if isinstance(self._layout, layouts.Blocks | layouts.Diagonals) else self

    def _repeats(self, level: int) -> bool:
        """Whether the level holds a coordinate once for each entry of a singleton level beneath it."""
        return level + 1 < len(self.levels) and not self._kinds[level + 1].branches

    def _letters(self) -> str:
        natural = self.modes == tuple(range(len(self.modes)))
        return self.levels if natural else f"{self.levels}:{','.join(map(str, self.modes))}"

    def __str__(self) -> str:
        if self._layout:
            return str(self._layout)
        names = NAMES if len(self.modes) > 1 else NAMES[:1]
        letters = self._letters()
        return next((name for name in names if _expand(name, len(self.modes)) == letters), letters)

    def __repr__(self) -> str:
        return repr(str(self))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            try:
                other = parse_format(other, len(self.modes))
            except TensorError:
                return False
        return isinstance(other, Format) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[object, ...]:
        return self.levels, self.modes, self._layout


@cache
def _kinds(letters: str) -> tuple[Kind, ...]:
    return tuple(KINDS[letter] for letter in letters)


@cache
def _is_dense(letters: str) -> bool:
    return all(kind.full for kind in _kinds(letters))


def _expand(name: str, order: int) -> str:
    coo = "u" + "c" * (order - 2) + "q" if order > 1 else "s" * order
    return {"dense": "d" * order, "csf": "s" * order, "coo": coo, **_MATRICES}.get(name, name)


def parse_format(spelling: str, order: int) -> Format:
    """The format that a name or one of TACO's strings gives a tensor of this order."""
    name, colon, written = spelling.replace(" ", "").lower().partition(":")
    layout = layouts.named(name)
    levels, _, modes = _expand("csr" if layout else name, order).partition(":")
    if not set(levels) <= KINDS.keys() or (order and not levels) or (colon and (layout or name in _MATRICES)):
        raise TensorError(
            f"There is no format {spelling!r}.",
            fix=f"Use one of {', '.join(NAMES + LAYOUTS)},"
            f" or a letter from {', '.join(KINDS)} for each level, as in ds:1,0.",
        )
    if len(levels) != order:
        raise TensorError(
            f"The format {spelling} is for order {len(levels)}, but the tensor has order {order}.",
            fix=f"Use dense, or {'s' * order} for sparse storage." if order else "A scalar needs no format.",
        )
    kinds = (DENSE, *_kinds(levels))
    if any(above.unique and above.branches and not kind.branches for above, kind in pairwise(kinds)):
        raise TensorError(
            f"The format {spelling} cannot hold every tensor, since a singleton level has one entry for each parent.",
            fix="Put a level with repeats above it, as in uq or ucq.",
        )
    natural = [str(mode) for mode in range(order)]
    listed = (written if colon else modes).split(",") if colon or modes else natural
    if sorted(listed) != sorted(natural):
        raise TensorError(
            f"The mode order in {spelling} does not list each mode once.",
            fix=f"Use an order of {','.join(natural)}.",
        )
    return Format(levels, tuple(map(int, listed)), layout)


def laid_out(layout: layouts.Layout) -> Format:
    return Format(CSR.levels, CSR.modes, layout)


def stacked(first: Kind, rest: Kind, modes: tuple[int, ...]) -> Format:
    """One kind of level on top, and another all the way down."""
    return Format((first.letter + rest.letter * len(modes))[: len(modes)], modes)


CSR, CSC, COO = (parse_format(name, 2) for name in ("csr", "csc", "coo"))
