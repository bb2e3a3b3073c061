"""The header of a Matrix Market file, with TACO's object `tensor` and GraphBLAS's type comment."""

import math
import re
from dataclasses import dataclass

from explorer.storage.files import lines, rows, symmetry, tables
from explorer.storage.files.lines import broken, quoted
from explorer.storage.files.streams import Source

VECTOR = "a vector, as one column"  # a comment of ours: few programs read the object `vector`
UNSIGNED = "dtype: uint64"  # and another: few read the field `unsigned-integer`
_PARTS = {
    "object": ("matrix", "vector", "tensor"),
    "format": ("coordinate", "array"),
    "field": ("real", "double", "complex", "integer", "unsigned-integer", "pattern"),
    "symmetry": symmetry.NAMES,
}
_SIZES = {"matrix": "rows columns", "vector": "length", "tensor": "size size ..."}
_EXAMPLE = "The first line should be like: %%MatrixMarket matrix coordinate real general"
_TYPE = re.compile(r"(?i)\s*%+\s*graphblas\s+(?:type\s+|g[rx]b_)?(\w+(?: complex)?)\s*")
_TYPE_FIELDS = {"complex|fc": "complex", "uint64": "unsigned-integer", "int|bool": "integer", "float|double|fp": "real"}


@dataclass(frozen=True)
class Header:
    sparse: bool
    field: str
    typed: str | None  # the field of the GraphBLAS type
    symmetry: str
    shape: tuple[int, ...]
    count: int  # of the entries that follow
    line: int  # of the sizes
    column: bool  # whether the matrix stands for a vector


def header(source: Source) -> Header:
    heading = lines.heading(source)
    kind, layout, field, structure = _banner(source, heading)
    sparse, line, written = layout == "coordinate", len(heading), lines.fields(heading[-1])
    orders = {"vector": (1,), "matrix": (2,)}.get(kind, range(1, tables.MOST_MODES + 1))
    valid = all(re.fullmatch(rows.COORDINATE.pattern, word) and int(word) < 2**63 for word in written)
    if len(written) - sparse not in orders or not valid:
        wanted = _SIZES[kind] + " entries" * sparse
        raise broken(source, line, f"the sizes should be {wanted!r}, not {quoted(' '.join(written))}")
    shape = tuple(map(int, written[: len(written) - sparse]))
    count = int(written[-1]) if sparse else math.prod(shape)
    if structure != "general" and shape != (1,):
        if len(shape) != 2 or shape[0] != shape[1]:
            raise broken(source, line, f"a {structure} matrix must be square, not {' x '.join(map(str, shape))}")
        if not sparse:
            count = shape[0] * (shape[0] + (-1 if structure == "skew-symmetric" else 1)) // 2
    column = shape[1:] == (1,) and any(each.lower().split() == ["%", *VECTOR.split()] for each in heading)
    if field == "integer" and any(each.lower().split() == ["%", *UNSIGNED.split()] for each in heading):
        field = "unsigned-integer" if structure != "skew-symmetric" else field
    structure = structure if len(shape) == 2 else "general"
    return Header(sparse, field.replace("double", "real"), _typed(heading), structure, shape, count, line, column)


def _banner(source: Source, heading: list[str]) -> list[str]:
    banners = (n for n, line in enumerate(heading, 1) if re.match(r"(?i)\s*%+\s*matrixmarket\s", line))
    if (number := next(banners, None)) is None:
        raise broken(source, 1, "there is no Matrix Market banner", _EXAMPLE)
    words = heading[number - 1].lower().partition("matrixmarket")[2].split()
    if len(words) < len(_PARTS):
        raise broken(source, number, f"the banner has {len(words)} words after its name instead of 4", _EXAMPLE)
    further = re.split("[%#]", " ".join(words[4:]))[0].split()
    for word, (part, known) in zip(words, _PARTS.items(), strict=False):
        if word not in known:
            raise broken(source, number, f"there is no {part} {quoted(word)}", f"Use {' or '.join(known)}.")
        if part == "symmetry" and (rivals := [other for other in further if other in known and other != word]):
            raise broken(source, number, f"the banner says both {word} and {rivals[0]}", "Leave one of them out.")
    _, layout, field, structure = words[:4]
    if field == "pattern" and layout == "array":
        raise broken(source, number, "an array cannot be a pattern", "Use the format coordinate.")
    if field == "unsigned-integer" and structure == "skew-symmetric":
        raise broken(source, number, "unsigned integers cannot be skew-symmetric", "Use the field integer.")
    return words[:4]


def _typed(heading: list[str]) -> str | None:
    """From `%%GraphBLAS type uint64_t`, or from the older `%%GraphBLAS uint64_t` and `%%GraphBLAS GrB_UINT64`."""
    name = next((found[1].lower() for found in map(_TYPE.fullmatch, heading) if found), "")
    return next((field for pattern, field in _TYPE_FIELDS.items() if re.search(pattern, name)), None)
