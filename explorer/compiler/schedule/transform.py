"""Loop transformations. Each narrows the range that a later loop runs over, so all of them compose with windows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from explorer.compiler.analysis import absence
from explorer.compiler.plan.nests import Fuse, Hint, Loop, Nest, Point, Positions, Schedule, Tile
from explorer.errors import TensorError
from explorer.language.functions import identity
from explorer.language.typing import typed
from explorer.language.typing.typed import TensorType

_ACCUMULATORS = 1024  # in one register tile


@dataclass(frozen=True)
class _Entry:
    """A loop as the user names it. Its first member owns the range that a split or a launch divides."""

    members: tuple[Loop, ...]
    after: frozenset[str] = frozenset()  # the loops that narrow that range
    cache: bool = False

    @property
    def space(self) -> str:
        return self.members[0].name


class Transform:
    """A nest under transformation. Errors have no caret; the caller adds the command's."""

    def __init__(self, nest: Nest, types: Mapping[str, TensorType]) -> None:
        self.nest, self.types = nest, types
        self.entries = {loop.name: _Entry((loop,)) for loop in nest.schedule.loops}
        self.hints: dict[str, Hint] = {}
        self.launch: str | None = None
        self.block: tuple[str, ...] = ()
        self.reordered = False
        self.taken = {*self.entries, *typed.reduced_indices(nest.expr)}

    def finished(self, text: str) -> Nest:
        loops = tuple(member for entry in self.entries.values() for member in entry.members)
        launch = self.launch or (loops[0].name if loops else None)
        # Accumulators need the reduction's loops directly around them; otherwise the tile is only of constant size.
        inner = loops[-len(self.block) - 1 :]
        summed = self.nest.root.indices if self.nest.root else ()
        block = (
            self.block if self.block and inner[0].name in summed and inner[1:] == tuple(map(Point, self.block)) else ()
        )
        return replace(self.nest, schedule=Schedule(loops, launch, text, self.hints, block, bool(self.launch)))

    def entry(self, name: str) -> _Entry:
        if name not in self.entries:
            raise TensorError(
                f"There is no loop {name} here.", fix=f"The loops are {', '.join(self.entries) or 'none'}."
            )
        if name in self.block:
            raise TensorError(f"{name} runs inside a register tile.", fix="Put register_tile last.")
        return self.entries[name]

    def reorder(self, *names: str) -> None:
        for name in names:
            self.entry(name)
        if len(set(names)) < len(names):
            raise TensorError("This names a loop twice.", fix="Name each loop once.")
        moved = iter(names)
        self._arrange([next(moved) if name in names else name for name in self.entries])
        self.reordered = True

    def split(self, name: str, outer: str, inner: str, size: int, pieces: bool = False) -> None:
        entry = self.entry(name)
        self._claim(outer, inner)
        if self.launch == entry.space:
            self.launch = outer
        tile = _Entry((Tile(outer, entry.space, size, pieces),), entry.after, entry.cache)
        self._replace([name], {outer: tile, inner: replace(entry, after=entry.after | {outer})})

    def divide(self, name: str, outer: str, inner: str, pieces: int) -> None:
        self.split(name, outer, inner, pieces, pieces=True)

    def fuse(self, first: str, second: str, name: str) -> None:
        outer, inner = self.entry(first), self.entry(second)
        self._claim(name)
        order = list(self.entries)
        if first == second or first in inner.after:
            raise TensorError(f"{first} and {second} run over the same index.", fix="Leave that loop unsplit instead.")
        if order.index(second) != order.index(first) + 1:
            if self.reordered:
                raise TensorError(
                    f"{second} is not directly inside {first}.", fix=f"Put reorder({first}, {second}) first."
                )
            order.remove(second)
            order.insert(order.index(first) + 1, second)
            self._arrange(order)
        parts: list[str] = []
        members: list[Loop] = []
        for label, entry in ((first, outer), (second, inner)):
            head = entry.members[0]
            divided = any(isinstance(m, Tile) and m.over == head.name for e in self.entries.values() for m in e.members)
            if isinstance(head, Positions) or (isinstance(head, Fuse) and divided):
                raise TensorError(f"{label} is no longer a rectangle of iterations.", fix="Fuse before pos and split.")
            parts += head.parts if isinstance(head, Fuse) else [head.name]
            members += entry.members[isinstance(head, Fuse) :]
        if self.launch in (outer.space, inner.space):
            if outer.after or inner.after:
                raise TensorError(
                    "The fused range depends on an outer loop, so threads cannot share it.",
                    fix="Parallelize that loop.",
                )
            self.launch = name
        fused = _Entry((Fuse(name, tuple(parts)), *members), outer.after | inner.after, outer.cache and inner.cache)
        self._replace([first, second], {name: fused})

    def pos(self, name: str, position: str, tensor: str) -> None:
        entry = self.entry(name)
        self._claim(position)
        found = [path for path in typed.paths(self.nest.expr) if path.tensor == tensor]
        if not found:
            raise TensorError(f"These loops do not read {tensor}.", fix="Name a sparse operand of the statement.")
        if (format := self.types[tensor].format).is_dense:
            raise TensorError(
                f"{tensor} is dense, so its positions are its coordinates.", fix="Use split, or a sparse format."
            )
        head = entry.members[0]
        indices = head.parts if isinstance(head, Fuse) else (head.name,)
        if entry.after or any(isinstance(member, Tile | Positions) for member in entry.members):
            raise TensorError(f"{name} has been split already.", fix="Put pos before split and tile.")
        for path in found:
            levels = [path.axes[mode] for mode in format.modes]
            for first in range(len(levels) - len(indices) + 1):
                own = levels[first : first + len(indices)]
                plain = all(
                    a.indices == (i,) and not a.opaque and not typed.is_negative(a.terms[0][1])
                    for a, i in zip(own, indices, strict=True)
                )
                if plain and not any(set(above.indices) & set(indices) for above in levels[:first]):
                    above = frozenset(index for axis in levels[:first] for index in axis.indices)
                    if not above <= {loop.name for loop in self.nest.schedule.loops}:
                        continue
                    if self.launch == entry.space:
                        if above:
                            raise TensorError(
                                f"The positions depend on {min(above)}, so threads cannot share them.",
                                fix="Fuse the loops before pos.",
                            )
                        self.launch = position
                    outer = frozenset(n for n, e in self.entries.items() if any(m.name in above for m in e.members))
                    self._replace(
                        [name], {position: _Entry((Positions(position, entry.space, path), *entry.members), outer)}
                    )
                    self._arrange(list(self.entries))
                    return
        raise TensorError(
            f"{name} does not run forwards through consecutive levels of {tensor}, which is stored as {format}.",
            fix=f"Use the loops of its levels in storage order, or give {tensor} another format.",
        )

    def hint(self, name: str, **changes: int | bool) -> None:
        if name not in self.block:
            name = self.entry(name).members[-1].name
        self.hints[name] = replace(self.hints.get(name, Hint()), **changes)  # type: ignore[arg-type]

    def vectorize(self, name: str) -> None:
        self.hint(name, vectorize=True)

    def parallelize(self, name: str) -> None:
        entry = self.entry(name)
        if entry.after:
            outer = next(other for other in self.entries if other in entry.after)
            raise TensorError(
                f"The range of {name} depends on {outer}, so threads cannot share it.", fix=f"Use parallelize({outer})."
            )
        if self.launch not in (None, entry.space):
            raise TensorError("Only one loop runs in parallel.", fix="Fuse the loops, then parallelize the fused one.")
        self.launch = entry.space

    def tile(self, sizes: Mapping[str, int], register: bool = False) -> list[str]:
        """Puts a loop over tiles outside every loop that is not one. Returns their names."""
        made = []
        for name, size in sizes.items():
            entry, label = self.entry(name), name
            while label in self.taken:
                label += "_block" if register else "_tile"
            self._claim(label)
            order = list(self.entries)
            place = max(
                [
                    next(k for k, n in enumerate(order) if n == name or not self.entries[n].cache),
                    *(order.index(n) + 1 for n in entry.after),
                ]
            )
            order.insert(place, label)
            self.entries[label] = _Entry((Tile(label, entry.space, size, register=register),), entry.after, cache=True)
            self.entries[name] = replace(entry, after=entry.after | {label})
            self.launch = label if self.launch == entry.space else self.launch
            self._arrange(order)
            made.append(label)
        return made

    def register_tile(self, sizes: Mapping[str, int]) -> None:
        """A tile of a dense result becomes an array of accumulators; any other is a tile of constant size."""
        points = 1
        for name, size in sizes.items():
            points *= size
            if not isinstance(self.entry(name).members[0], Point) or self.block:
                raise TensorError(
                    f"{name} cannot have a register tile.", fix="Give one register_tile, over plain indices."
                )
        if points > _ACCUMULATORS:
            raise TensorError(f"A register tile of {points} values cannot stay in registers.", fix="Try 4 by 16.")
        labels = dict(zip(sizes, self.tile(sizes, register=True), strict=True))
        root = self.nest.root
        block = [name for name in sizes if fits_registers(self.nest, self.entries[name].space, self.types)]
        plain = [
            name
            for name, entry in self.entries.items()
            if root and len(entry.members) == 1 and entry.space in root.indices
        ]
        if root and block and plain and all(name == self.entries[name].space for name in block):
            target = self.nest.target.path
            stored = [index for mode in self.nest.type.format.modes for index in target.axes[mode].indices]
            self.block = tuple(sorted(block, key=stored.index))
            inner = [*(labels[name] for name in block), *plain, *self.block]
            self._arrange([*(name for name in self.entries if name not in inner), *inner])

    def _claim(self, *names: str) -> None:
        for name in names:
            if name in self.taken:
                raise TensorError(f"The name {name} is in use.", fix="Give the new loop a name of its own.")
            self.taken.add(name)

    def _replace(self, old: Sequence[str], new: Mapping[str, _Entry]) -> None:
        entries: dict[str, _Entry] = {}
        for name, entry in self.entries.items():
            if name in old:
                entries |= new
            else:
                entries[name] = (
                    entry if entry.after.isdisjoint(old) else replace(entry, after=entry.after - set(old) | set(new))
                )
        self.entries = entries

    def _arrange(self, order: Sequence[str]) -> None:
        for place, name in enumerate(order):
            if late := [other for other in order[place:] if other in self.entries[name].after]:
                raise TensorError(
                    f"The range of {name} depends on {late[0]}, so it cannot run outside it.",
                    fix=f"Keep {late[0]} before {name}.",
                )
        self.entries = {name: self.entries[name] for name in order}


def fits_registers(nest: Nest, index: str, types: Mapping[str, TensorType]) -> bool:
    """Whether the entries along this index can be summed side by side, inside the reduction's loops."""
    root = nest.root
    if root is None or not nest.type.format.is_dense or index not in nest.target.path.indices:
        return False
    support, fill = absence.background(root.body, types)
    return (
        (support is True or absence.equals(fill, identity(root.kind.combine, root.dtype)))
        and all(types[path.tensor].format.is_dense for path in typed.paths(root) if index in path.indices)
        and not typed.outer_reductions(root.body)
        and not any(a.computed and index in a.indices for path in (nest.target.path, *nest.paths) for a in path.axes)
    )
