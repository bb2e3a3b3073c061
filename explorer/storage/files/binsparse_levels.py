"""Binsparse's descriptions of formats, from and to ours."""

from dataclasses import dataclass
from typing import Any

from explorer.storage.formats import Format, parse_format

_NAMED = {  # the first name of each is the one that is written
    "DVEC": "d",
    "DMATR": "dd",
    "DMAT": "dd",
    "DMATC": "dd:1,0",
    "CVEC": "s",
    "CSR": "ds",
    "CSC": "ds:1,0",
    "DCSR": "ss",
    "DCSC": "ss:1,0",
    "COOR": "uq",
    "COO": "uq",
    "COOC": "uq:1,0",
}


@dataclass(frozen=True)
class Group:
    """One of Binsparse's levels. A sparse one is one of ours with the singleton levels beneath it."""

    dense: bool
    depths: range


def groups(format: Format) -> list[Group]:
    starts = [depth for depth, kind in enumerate(format._kinds) if kind.branches]
    ends = [*starts[1:], len(format.modes)]
    return [Group(format._kinds[start].full, range(start, end)) for start, end in zip(starts, ends, strict=False)]


def described(format: Format) -> dict[str, Any]:
    """The descriptor's keys for the format."""
    if name := next((name for name, letters in _NAMED.items() if format == letters), None):
        return {"format": name}
    level: dict[str, Any] = {"level_desc": "element"}
    if format.is_dense and format.modes:
        level = {"level_desc": "dense", "rank": len(format.modes), "level": level}
    else:
        for group in reversed(groups(format)):
            level = {"level_desc": "dense" if group.dense else "sparse", "rank": len(group.depths), "level": level}
    natural = list(format.modes) == sorted(format.modes)
    return {"format": "custom", "custom": {"level": level} | ({} if natural else {"transpose": list(format.modes)})}


def format_of(descriptor: dict[str, Any], order: int) -> Format:
    """Raises a `ValueError` that gives the cause."""
    if not isinstance(custom := descriptor.get("custom", descriptor.get("tensor")), dict):  # "tensor" is the older key
        if (name := str(descriptor.get("format"))) not in _NAMED:
            raise ValueError(f"there is no format {name!r}")
        letters = _NAMED[name]
    else:
        letters = _letters(custom.get("level"))
        if (modes := custom.get("transpose")) is not None:
            if not isinstance(modes, list) or sorted(map(repr, modes)) != sorted(map(repr, range(order))):
                raise ValueError(f"the transpose {modes} does not list each of {order} modes once")
            letters += f":{','.join(map(str, modes))}" * bool(order)
    if (levels := len(letters.partition(":")[0])) != order:
        raise ValueError(f"the format is for order {levels}, but the shape has order {order}")
    return parse_format(letters, order)


def _letters(level: Any) -> str:
    letters = ""
    while (kind := level.get("level_desc") if isinstance(level, dict) else None) != "element":
        if kind not in ("dense", "sparse"):
            raise ValueError(f"there is no level {kind!r}")
        if type(rank := level.get("rank")) is not int or not 0 < rank <= 64:
            raise ValueError(f"a level has the rank {rank!r}")
        letters += "d" * rank if kind == "dense" else "s" if rank == 1 else "u" + "c" * (rank - 2) + "q"
        level = level.get("level")
    return letters
