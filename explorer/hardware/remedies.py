"""Changes to a view or its access that may mend a broken rule. Each says what to do, and gives the outcome."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from explorer import english
from explorer.hardware.blocks import Access, Surface
from explorer.hardware.rules import LIMITS, packed_rows

Remedy = tuple[str, Surface, Access]
_Step = Callable[[Surface, Access], Remedy | None]  # None where it has nothing to change


def remedies(rule: str, surface: Surface, access: Access) -> Iterator[Remedy]:
    """The cheapest first. The last one mends every rule."""
    if access.target == "cpu":
        meanwhile = "its elements are gathered one by one" if rule == "contiguous" else "each row is a run of its own"
        copy = Surface(surface.height, surface.width, surface.width, 1, surface.itemsize)
        yield f"Copy the view with np.ascontiguousarray. Until then {meanwhile}.", copy, access
        return
    for step in _STEPS.get(rule, (_copied,)):
        if remedy := step(surface, access):
            yield remedy
    texts = []
    for step in (_as_it_lies, _copied, _narrowed, _inside, _aligned):
        if remedy := step(surface, access):
            text, surface, access = remedy
            texts.append(text)
    yield " ".join(texts), surface, access


def _copied(surface: Surface, access: Access) -> Remedy:
    """A new array with the least pitch that passes. Zeros widen it, since reads outside the view gave zero."""
    limits, size = LIMITS[access.target], surface.itemsize
    unit, least = _elements(limits.pitch_unit, size), math.ceil(limits.pitches[0] / size)
    widest = min(limits.pitches[1] // size // unit * unit, limits.rows // max(size // limits.element, 1))
    height = min(max(surface.height, 1), limits.rows)
    width = min(_round_up(max(surface.width, least), _elements(limits.width_unit, size)), widest)
    pitch = _round_up(width, unit)
    if height < surface.height or width < surface.width:
        text = f"Copy the view in parts, each to {height} x {width} of an array with a pitch of {pitch} elements."
    elif (height, width) != (surface.height, surface.width):
        rows = f"{height} row and " * (height != surface.height)
        text = f"Copy the view into zeros with a pitch of {pitch} elements, and plan a view of {rows}{width} columns."
    elif (surface.pitch, surface.inner, surface.base) == (width, 1, 0) and pitch > width:
        text = f"Pad the rows to a pitch of {pitch} elements."
    else:
        text = f"Copy the view to a new array with a pitch of {pitch} elements."
    return text, Surface(height, width, pitch, 1, size), access


def _turned(surface: Surface, access: Access) -> Remedy | None:
    if surface.pitch != 1 or access.vnni or surface.height < 2:
        return None
    (rows, columns), (y, x) = access.tile, access.origin
    turned = replace(access, tile=(columns, rows), origin=(x, y), transpose=not access.transpose)
    text = f"Plan view.T with tile={turned.tile}{f', origin={turned.origin}' * (x != y)}"
    sides = replace(surface, height=surface.width, width=surface.height, pitch=surface.inner, inner=1)
    return f"{text} and transpose={turned.transpose}.", sides, turned


def _started_earlier(surface: Surface, access: Access) -> Remedy | None:
    shift, odd = divmod(surface.base % LIMITS[access.target].base_unit, surface.itemsize)
    if odd or shift > surface.margin or access.origin[1] < 0:
        return None
    moved = replace(access, origin=(access.origin[0], access.origin[1] + shift))
    wider = replace(surface, base=surface.base - shift * surface.itemsize, width=surface.width + shift)
    return f"Start the view {english.plural(shift, 'column')} earlier, and use origin={moved.origin}.", wider, moved


def _as_it_lies(surface: Surface, access: Access) -> Remedy | None:
    if not (access.transpose or access.vnni):
        return None
    text = f"Leave out {'vnni' if access.vnni else 'transpose'}=True, and rearrange the tile in a step of its own."
    return text, surface, replace(access, transpose=False, vnni=False)


def _narrowed(surface: Surface, access: Access) -> Remedy | None:
    """The same bytes as more and smaller elements."""
    size = LIMITS[access.target].element
    parts = surface.itemsize // size
    if parts < 2 or surface.inner != 1 or access.transpose or access.vnni:
        return None
    (rows, columns), (y, x) = access.tile, access.origin
    finer = replace(access, tile=(rows, columns * parts), origin=(y, x * parts))
    text = f"Plan view.view(np.uint{8 * size}) with tile={finer.tile}{f' and origin={finer.origin}' * bool(x)}."
    return text, replace(surface, width=surface.width * parts, pitch=surface.pitch * parts, itemsize=size), finer


def _inside(surface: Surface, access: Access) -> Remedy | None:
    (rows, columns), (y, x) = access.tile, access.origin
    if not access.store or min(y, x) >= 0:
        return None
    tile = max(rows + min(y, 0), 1), max(columns + min(x, 0), 1)
    inside = replace(access, origin=(max(y, 0), max(x, 0)), tile=tile)
    return f"Store only what lies in the view, with origin={inside.origin} and tile={inside.tile}.", surface, inside


def _aligned(surface: Surface, access: Access) -> Remedy | None:
    """The least aligned tile that covers this one."""
    unit = _elements(LIMITS[access.target].row_unit, surface.itemsize)
    (rows, columns), (y, x) = access.tile, access.origin
    tile = _round_up(rows, packed_rows(access, surface.itemsize)), _round_up(columns + x % unit, unit)
    covering = replace(access, tile=tile, origin=(y, x - x % unit))
    if covering == access:
        return None
    high, moved = f"{tile[0]} rows high and " * (tile[0] != rows), f", at origin={covering.origin}" * bool(x % unit)
    return f"Use a tile that is {high}{tile[1]} columns wide{moved}.", surface, covering


_STEPS: dict[str, tuple[_Step, ...]] = {
    "inner": (_turned, _copied),
    "base": (_started_earlier, _copied),
    "element": (_narrowed,),
    "corner": (_inside,),
    **dict.fromkeys(("origin", "block row", "block rows"), (_aligned,)),
    **dict.fromkeys(("transpose", "vnni", "as it lies"), (_as_it_lies,)),
}


def _elements(unit: int, size: int) -> int:
    return max(unit // size, 1)


def _round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit
