"""Where the padding of a BSR, DIA or ELL matrix stands in the way of loops that follow its storage order."""

from explorer.compiler.plan import cost
from explorer.compiler.plan.nests import Nest, Positions
from explorer.compiler.plan.symbols import HUGE, Symbols
from explorer.language.typing.typed import Path
from explorer.storage import layouts


def obstacle(nest: Nest, path: Path, symbols: Symbols) -> str | None:
    """Why the access needs a copy without padding, if it does."""
    type, name = symbols.types[path.tensor], path.tensor
    if not (layout := type.format._layout):
        return None
    if any(isinstance(loop, Positions) and loop.path == path for loop in nest.schedule.loops):
        return f"the schedule counts stored positions, which in {layout} include padding"
    rows = path.axes[0].indices
    if not (isinstance(layout, layouts.Diagonals) and rows) or cost.conflicts(path, type, nest.order):
        return None
    if max(symbols.extents[index] for index in rows) > max(HUGE, 16 * symbols.entries):
        return f"the diagonals of {name} cross few of its rows"
    outside = set(nest.order[: max(map(nest.order.index, rows))]) - set(rows)
    others = (other for other in nest.paths if other != path and not symbols.types[other.tensor].format.is_dense)
    if any(outside & set(other.indices) for other in others):
        return f"the loops come back to a row of {name} again and again, and would pass its padding each time"
    return None
