"""Which of a nest's loops the blocks, the warps and the threads divide among them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from explorer.compiler.plan import ordering
from explorer.compiler.plan.nests import Nest, Point, Schedule
from explorer.compiler.plan.steps import Loops
from explorer.language.typing import typed
from explorer.language.typing.typed import Path, Reduce, Sweep, TensorType

BLOCK, WARP, THREAD = "GPUBlock", "GPUWarp", "GPUThread"
WARP_SIZE = 32


@dataclass(frozen=True)
class Cut:
    """Each row of the outermost loop is taken in pieces of about `size` entries along `index`."""

    index: str
    size: int


@dataclass(frozen=True)
class Tiles:
    """A block computes a tile of the result from tiles of its operands, and each thread a few entries of it."""

    indices: tuple[str, str, str]  # down, across and summed
    sizes: tuple[int, int, int]
    registers: tuple[int, int]

    def serves(self, path: Path) -> str | None:
        """The index that the access has beside the summed one, if it is staged in shared memory."""
        own = [index for index in self.indices[:2] if index in path.indices]
        return own[0] if len(own) == 1 and self.indices[2] in path.indices else None


@dataclass(frozen=True)
class Mapped(Schedule):
    """A block has `warps` of `lanes` threads each. A warp may be a part of the hardware's; alone, it is the block.

    Each unit takes every so many iterations of its loop, so the code is right on a grid of any size.
    """

    units: Mapping[str, str] = field(default_factory=dict)  # the loop of each
    lanes: int = 1
    warps: int = 1
    cut: Cut | None = None
    shared: Tiles | None = None

    @property
    def threads(self) -> int:
        return self.warps * self.lanes

    @property
    def divided(self) -> list[str]:
        """The loops of which a thread runs only a part."""
        return list(dict.fromkeys([*self.units.values(), *([self.cut.index] if self.cut else [])]))

    def within_a_block(self, name: str) -> int:
        """How many parts of a loop one block runs side by side."""
        return (self.warps if self.units.get(WARP) == name else 1) * (
            self.lanes if self.units.get(THREAD) == name else 1
        )


@dataclass(frozen=True)
class Launched(Loops):
    atomic: bool = False  # threads may write one entry of a dense result

    @property
    def has_partials(self) -> bool:
        return False


def mapping_of(nest: Nest) -> Mapped:
    assert isinstance(nest.schedule, Mapped)
    return nest.schedule


def foldable(nest: Nest) -> list[Reduce]:
    """The reductions whose terms lanes could divide, and then fold by shuffles."""
    return [own for own in typed.outer_reductions(nest.division.value) if ordering.is_mobile(own)]


def guides(nest: Nest, index: str, types: Mapping[str, TensorType]) -> list[Path]:
    """The matrices whose rows follow the outermost loop, and are walked along this index."""
    found = []
    for path in nest.paths:
        if (format := types[path.tensor].format)._by_rows and isinstance(first := nest.schedule.loops[0], Point):
            rows, columns = (path.axes[mode] for mode in format.modes)
            found += [path] * (rows.follows(first.name) and columns.indices == (index,) and not columns.opaque)
    return found


def in_step(nest: Nest) -> bool:
    """Whether threads divide the points of a sweep's steps, and so must meet after each."""
    own, mapping = nest.recurrence, mapping_of(nest)
    return isinstance(own, Sweep) and any(not own.independent >= {*mapping.indices_of(n)} for n in mapping.divided)
