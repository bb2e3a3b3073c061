"""What each target demands of a surface and its blocks, as conditions for the prover."""

from dataclasses import dataclass

from explorer.compiler.analysis.prover import Condition, Either, Relation, holds, proves
from explorer.hardware.blocks import Access, Surface

SHARED_MEMORY = 227 << 10  # bytes that one thread block of an H100 can have


@dataclass(frozen=True)
class Limits:
    """Of a kind of block message. All but `rows` are in bytes, and the ranges include both ends."""

    element: int  # the largest
    base_unit: int
    pitch_unit: int
    width_unit: int
    row_unit: int  # of a block's row, and of the origin's x
    pitches: tuple[int, int]
    rows: int  # of a surface


LIMITS = {
    "xehpc": Limits(4, 64, 8, 4, 4, (64, 2**24 - 1), 2**24),
    "xe2": Limits(4, 64, 16, 4, 4, (64, 2**24 - 1), 2**24),
    "tma": Limits(8, 16, 16, 1, 16, (1, 2**40 - 1), 2**32),
}


@dataclass(frozen=True)
class Verdict:
    """`proved` says that the rule holds for every view and tile with elements of this size."""

    text: str
    holds: bool
    proved: bool


_Rules = dict[str, tuple[str, list[Condition]]]  # by name: the wording, with a field for each symbol, and the meaning
_IN_BYTES = ("pitch", "width", "gap", "x", "block_row", "box")


def judge(surface: Surface, access: Access, block: tuple[int, int]) -> dict[str, Verdict]:
    """Each of the target's rules by name."""
    size = surface.itemsize
    values = {
        "element": size,
        "inner": surface.inner,
        "outer": surface.pitch,
        "height": surface.height,
        "columns": surface.width,
        "base": surface.base,
        "pitch": surface.pitch * size,
        "width": surface.width * size,
        "gap": (surface.pitch - surface.width) * size,
        "y": access.origin[0],
        "x": access.origin[1] * size,
        "block_rows": block[0],
        "block_row": block[1] * size,
        "box": block[0] * block[1] * size,
        "rearranged": int(access.transpose or access.vnni),
    }
    facts = [Relation("element", "=", size), *(_multiple(symbol, size) for symbol in _IN_BYTES)]
    rules = _cpu() if access.target == "cpu" else _tma(access) if access.target == "tma" else _intel(access, size)
    verdicts = {}
    for name, (text, conditions) in rules.items():
        unproved = [condition for condition in conditions if not proves(facts, condition)]
        verdicts[name] = Verdict(text.format_map(values), all(holds(each, values) for each in unproved), not unproved)
    return verdicts


def packed_rows(access: Access, size: int) -> int:
    """The rows that share 4 bytes."""
    return max(4 // size, 1) if access.vnni else 1


def _multiple(symbol: str, unit: int) -> Condition:
    return Relation(symbol, "divisible by", unit)


def _within(symbol: str, least: int, most: int) -> list[Condition]:
    return [Relation(symbol, ">=", least), Relation(symbol, "<=", most)]


def _cpu() -> _Rules:
    empty = Either(Relation("height", "=", 0), Relation("columns", "=", 0))
    strided = Either(Relation("inner", "<=", 0), Relation("inner", ">=", 2))
    return {
        "contiguous": (
            "Rows or columns are contiguous (the strides are {outer} and {inner} elements)",
            [Either(empty, Either(Relation("inner", "=", 1), Relation("outer", "=", 1)))],
        ),
        "forward": (
            "Contiguous rows run forward and do not overlap (pitch {outer}, width {columns})",
            [Either(Either(empty, strided), Either(Relation("gap", ">=", 0), Relation("height", "<=", 1)))],
        ),
    }


def _shared(limits: Limits) -> _Rules:
    return {
        "inner": ("The inner stride is 1 element (it is {inner})", [Relation("inner", "=", 1)]),
        "base": (
            f"The base is a multiple of {limits.base_unit} B (it is {{base}} B into its array)",
            [_multiple("base", limits.base_unit)],
        ),
        "pitch unit": (
            f"The pitch is a multiple of {limits.pitch_unit} B (it is {{pitch}} B)",
            [_multiple("pitch", limits.pitch_unit)],
        ),
        "overlap": (
            "Rows run forward, with a pitch of at least the width (they are {pitch} B and {width} B)",
            [Relation("gap", ">=", 0)],
        ),
        "origin": (
            f"The origin's x is a multiple of {limits.row_unit} B (it is {{x}} B)",
            [_multiple("x", limits.row_unit)],
        ),
        "block row": (
            f"A block's row is a multiple of {limits.row_unit} B (it is {{block_row}} B)",
            [_multiple("block_row", limits.row_unit)],
        ),
    }


def _intel(access: Access, size: int) -> _Rules:
    limits = LIMITS[access.target]
    rules: _Rules = _shared(limits) | {
        "pitch": ("The pitch is at least 64 B and under 2^24 B (it is {pitch} B)", _within("pitch", *limits.pitches)),
        "width": ("The width is 64 B to 2^24 B (it is {width} B)", _within("width", 64, 2**24)),
        "width unit": ("The width is a multiple of 4 B (it is {width} B)", [_multiple("width", limits.width_unit)]),
        "height": ("The height is 1 to 2^24 rows (it is {height})", _within("height", 1, limits.rows)),
        "element": ("An element is 1, 2 or 4 B (it is {element} B)", [Relation("element", "<=", limits.element)]),
    }
    if access.transpose:
        rules["transpose"] = "A transposed load has 4 B elements (they are {element} B)", [Relation("element", "=", 4)]
    if access.vnni:
        rules["vnni"] = "A VNNI load has 1 or 2 B elements (they are {element} B)", [Relation("element", "<=", 2)]
    if (packed := packed_rows(access, size)) > 1:
        text = f"A VNNI block's height is a multiple of the {packed} rows that it packs (it is {{block_rows}})"
        rules["block rows"] = text, [_multiple("block_rows", packed)]
    return rules | (_as_it_lies("A store", access) if access.store else {})


def _tma(access: Access) -> _Rules:
    limits = LIMITS["tma"]
    rules: _Rules = _shared(limits) | {
        "pitch": ("The pitch is positive and under 2^40 B (it is {pitch} B)", _within("pitch", *limits.pitches)),
        "height": (
            "Each extent is 1 to 2^32 (they are {height} and {columns})",
            [*_within("height", 1, limits.rows), *_within("columns", 1, limits.rows)],
        ),
        "element": ("An element is at most 8 B (it is {element} B)", [Relation("element", "<=", limits.element)]),
        "box": (
            f"A block fits in an H100's {SHARED_MEMORY >> 10} KB of shared memory (it is {{box:,}} B)",
            [Relation("box", "<=", SHARED_MEMORY)],
        ),
    }
    if access.store:
        text = "A store's origin is not negative (it is row {y}, and {x} B across)"
        rules["corner"] = text, [Relation("y", ">=", 0), Relation("x", ">=", 0)]
    return rules | _as_it_lies("TMA", access)


def _as_it_lies(mover: str, access: Access) -> _Rules:
    text = f"{mover} moves a block as it lies, not transposed or as VNNI"
    return {"as it lies": (text, [Relation("rearranged", "=", 0)])} if access.transpose or access.vnni else {}
