"""Writes a statement as NumPy source over dense arrays, and runs that same text."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from explorer.language.functions import FUNCTIONS
from explorer.reference import gathers
from explorer.reference.axes import densified
from explorer.reference.numbers import SPECIAL, Inputs, spelled, variable
from explorer.reference.own import Own
from explorer.reference.pieces import Page, Piece, einsum, listing, padding, sliced, subscript
from explorer.reference.tree import Call, Fold, Meaning, Node, Number, Position, Read, factors, lookups, unique
from explorer.storage.packed import Operand, Packed

_PRODUCT, _POWER = FUNCTIONS["*"].precedence, FUNCTIONS["**"].precedence
_CELL = 6  # the cost of making one entry of an array, where adding one up costs 1
_CALL = 1500  # the cost of one NumPy call in a loop
_WEIGHTS = {"var": 3 * _CELL, "std": 3 * _CELL, "logsumexp": 8 * _CELL}  # of a term, in reducers that make arrays
_SCANS = {
    "cumsum": "np.cumsum",
    "cumprod": "np.cumprod",
    "cummax": "np.maximum.accumulate",
    "cummin": "np.minimum.accumulate",
}


@dataclass(frozen=True)
class Source:
    """`cost` is roughly the nanoseconds that running it takes. `masks` names the variables that `stored` reads."""

    text: str
    result: str
    masks: dict[str, str]
    cost: float
    functions: dict[str, Own]

    def run(self, inputs: Inputs) -> np.ndarray:
        names: dict[str, Any] = {"np": np, "sliding_window_view": sliding_window_view, **self.functions}
        for name, operand in inputs.items():
            names[variable(name)] = densified(operand) if isinstance(operand, Packed) else operand
            if name in self.masks and isinstance(operand, Packed):
                names[self.masks[name]] = densified(operand, presence=True)
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            exec(self.text, names)  # Built from the syntax tree: it holds identifiers and numbers, and no user's text.
        return np.asarray(names[self.result])


def written(meaning: Meaning, inputs: Inputs) -> Source:
    functions = {variable(node.own.name): node.own for node in meaning.nodes() if isinstance(node, Call) and node.own}
    taken = {*functions, *map(variable, (*inputs, meaning.name))}
    writer = _Writer(meaning, Page(meaning.extents, taken))
    lines = writer.sweep(inputs.get(meaning.name)) if meaning.sweeps else writer.statement()
    sparse = {variable(name): tensor for name, tensor in inputs.items() if isinstance(tensor, Packed)}
    remarks = [f"# With {listing(list(sparse))} made dense."] if sparse else []
    remarks += [f"# The absent entries of {name} are {held.fill}." for name, held in sparse.items() if held.is_filled]
    remarks += [f"# {mask} is true where {name} holds an entry." for name, mask in writer.page.masks.items()]
    remarks += ["import scipy.special"] * any("scipy.special." in line for line in lines)
    cost = writer.cost + _CELL * sum(map(math.prod, [meaning.shape, *(tensor.shape for tensor in sparse.values())]))
    text = "\n".join([*remarks, *unique(writer.page.lines), *lines])
    return Source(text, variable(meaning.name), writer.page.masks, cost, functions)


def _operation(symbol: str, args: list[Piece], axes: tuple[str, ...]) -> Piece:
    precedence = FUNCTIONS["*" if symbol == "@" else symbol].precedence
    if len(args) == 1:
        return Piece(("-" if symbol == "negative" else symbol) + args[0].within(precedence), axes, precedence)
    left = args[0].within(precedence + (precedence in (1, _POWER)))
    return Piece(f"{left} {symbol} {args[1].within(precedence + 1)}", axes, precedence)


def _function(function: str, args: list[Piece], axes: tuple[str, ...]) -> Piece:
    name = FUNCTIONS[function].numpy.__name__ if FUNCTIONS[function].precedence else function
    return Piece(f"{'scipy.special' if name in SPECIAL else 'np'}.{name}({listing([arg.text for arg in args])})", axes)


def _applied(function: str, first: Node, args: list[Piece], axes: tuple[str, ...]) -> Piece:
    """A Python complex takes a `np.float64` on its right for a float, and would answer by Python's rules."""
    captures = not axes and len(args) > 1 and isinstance(first, Number) and type(first.value) is complex
    return (_operation if FUNCTIONS[function].precedence and not captures else _function)(function, args, axes)


def _number(node: Number) -> Piece:
    if not node.args:
        return Piece(node.text)
    args, function = [_number(arg) for arg in node.args], node.text
    if not FUNCTIONS[function].c:
        return Piece(f"np.array({args[0].text}).astype(np.{function})")
    weak = not any(isinstance(arg.value, np.generic) for arg in node.args)
    if weak and function in ("real", "imag"):
        return Piece(f"np.{node.dtype.name}(np.{function}({args[0].text}))")
    if weak and function == "~" and isinstance(node.value, bool):
        return Piece(f"not {args[0].text}", precedence=0)
    if node.rescued:
        return _function(function, args, ()).then(".item()", ())
    if weak and FUNCTIONS[function].precedence:
        return _operation(function, args, ())
    return _applied(function, node.args[0], args, ())


@dataclass
class _Writer:
    meaning: Meaning
    page: Page
    cost: float = 0

    def ordered(self, indices: tuple[str, ...]) -> tuple[str, ...]:
        places = list(self.meaning.extents)
        return tuple(sorted(self.page.loose(indices), key=lambda i: (places.index(i.rstrip("'")), places.index(i))))

    def cells(self, indices: Iterable[str]) -> int:
        """The entries of an array with these axes, over all the steps of a sweep."""
        return self.meaning.cells({*indices, *self.page.held})

    def piece(self, node: Node) -> Piece:
        self.cost += _CALL * self.cells(()) if self.page.held else 0
        match node:
            case Number():
                return _number(node)
            case Position((index,)):
                self.cost += _CELL * self.meaning.extents[index]
                return self.page.arange(index)
            case Read():
                return self.read(node)
            case Call():
                self.cost += _CELL * self.cells(node.free) * (8 if node.own else 1)
                return self.call(node, [self.piece(arg) for arg in node.args])
            case Fold():
                self.cost += _CELL * self.cells(node.free)
                return self.scan(node, node.upto) if node.upto else self.fold(node)

    def read(self, read: Read) -> Piece:
        array = variable(read.name)
        if read.presence and isinstance(read.tensor, Packed):
            if read.name not in self.page.masks:
                self.page.masks[read.name] = self.page.fresh(f"{read.name}_stored")
            array = self.page.masks[read.name]
        elif read.presence:
            array = f"np.broadcast_to(True, {array}.shape)"
        if lookups(read.axes) or any(index in self.page.held for index in read.free):
            return self.gathered(array, read)
        if read.padded:
            widths = zip(read.tensor.shape, padding(read, self.meaning.extents), strict=True)
            self.cost += _CELL * self.cells(()) * math.prod(size + sum(width) for size, width in widths)
        if any(axis.kind in ("set", "affine", "group") for axis in read.axes):
            self.cost += 2 * self.cells(()) * math.prod(self.meaning.cells(axis.indices) for axis in read.axes)
        return sliced(array, read, self.page)

    def gathered(self, array: str, read: Read) -> Piece:
        self.cost += _CELL * self.cells(read.free) * (4 if read.padded else 1)
        place, fill = gathers.placed(read.axes, read.padded, self.page, self.piece), read.dtype.type(read.fill or 0)
        if not all(read.tensor.shape):
            return Piece(f"np.full({self.page.shape(place.axes)}, {spelled(fill)})", place.axes)
        text = f"{array}[{place.subscript}]"
        return Piece(f"np.where({place.inside}, {text}, {spelled(fill)})" if place.inside else text, place.axes)

    def call(self, node: Call, args: list[Piece]) -> Piece:
        function, layouts = node.function, {arg.axes for arg in args if arg.axes}
        axes = layouts.pop() if len(layouts) == 1 else self.ordered(unique(i for arg in args for i in arg.axes))
        args = [arg.aligned(axes) for arg in args]
        if node.own:
            text = f"{variable(node.own.name)}({listing([arg.text for arg in args])})"
            samples = [arg.value if isinstance(arg, Number) else np.ones(1, arg.dtype) for arg in node.args]
            if node.own.widens(samples):
                self.page.lines.append(f"# Inside {variable(node.own.name)}, with float32 in place of float16.")
            narrow = any(node.own.ignores(samples, at) for at, arg in enumerate(args) if arg.axes)
            return Piece(f"np.broadcast_to({text}, {self.page.shape(axes)})" if narrow else text, axes)
        if node.casts:
            return args[0].then(f".astype(np.{function})", axes)
        return _applied(function, node.args[0], args, axes)

    def scan(self, node: Fold, upto: str) -> Piece:
        self.cost += _CELL * self.cells((*node.body.free, *node.indices))
        body = self.piece(node.body)
        body = self.page.spread(body, unique((*body.axes, *node.indices)))
        along = f", axis={body.axes.index(node.indices[0])}" if len(body.axes) > 1 else ""
        axes = tuple(upto if index in node.indices else index for index in body.axes)
        return self.page.holding(Piece(f"{_SCANS[node.reducer]}({body.text}{along})", axes))

    def fold(self, node: Fold) -> Piece:
        cells = self.cells((*node.free, *node.indices))
        arrays = [part for part in factors(node.body) if self.page.loose(part.free)]
        if node.reducer == "sum" and len(arrays) > 1 and set(node.indices) <= set(node.body.free):
            product = self.contraction(node, [self.piece(part) for part in arrays])
            quick = product.precedence == _PRODUCT and node.dtype.kind in "fc"
            self.cost += cells / 40 if quick else cells * len(arrays)
            scales = [(part, self.piece(part)) for part in factors(node.body) if not self.page.loose(part.free)]
            for part, scale in reversed(scales):
                product = _applied("*", part, [scale, product], product.axes)
            return product
        self.cost += cells * _WEIGHTS.get(node.reducer, 1)
        body = self.piece(node.body)
        body = self.page.spread(body, unique((*body.axes, *node.indices)))
        along = tuple(at for at, index in enumerate(body.axes) if index in node.indices)
        argument = "" if len(along) == len(body.axes) else f"axis={along if len(along) > 1 else along[0]}"
        kept = tuple(index for index in body.axes if index not in node.indices)
        if node.reducer != "logsumexp":
            return body.then(f".{node.reducer}({argument})", kept)
        if not cells:  # SciPy refuses some empty arrays.
            return Piece(f"np.full({self.page.shape(kept)}, -np.inf, np.{node.dtype.name})", kept)
        body = body.then(".astype(float)", body.axes) if node.body.dtype == bool else body
        return Piece(f"scipy.special.logsumexp({body.text}{argument and ', '}{argument})", kept)

    def contraction(self, node: Fold, pieces: list[Piece]) -> Piece:
        axes = self.ordered(node.free)
        kept = [[index for index in piece.axes if index not in node.indices] for piece in pieces]
        paired = len(pieces) == 2 and len(node.indices) == 1 and all(node.indices[0] in p.axes for p in pieces)
        if not paired or max(map(len, kept)) > 1 or (kept[0] and kept[0] == kept[1]):
            return einsum(pieces, axes)
        left, right = pieces[0].transposed([*kept[0], *node.indices]), pieces[1].transposed([*node.indices, *kept[1]])
        return _operation("@", [left, right], (*kept[0], *kept[1]))

    def statement(self) -> list[str]:
        meaning, name = self.meaning, variable(self.meaning.name)
        right, order, distinct = self.piece(meaning.right), meaning.free, meaning.is_distinct
        if isinstance(meaning.old, Number):
            old = f"np.{meaning.dtype.name}({name})"
            return [f"{name} = {_operation(meaning.operator[0], [Piece(old), right], ()).text}"]
        if meaning.old is None and distinct:
            right = self.page.spread(right, order)
            merged = len(order) > len(meaning.axes)
            return [f"{name} = {(right.then(f'.reshape({listing(meaning.shape)})', ()) if merged else right).text}"]
        if meaning.scatters:
            return self.scatter(name, right)
        lines, value = [], right.aligned(order).text
        if self.reads_target:
            lines.append(f"{(held := self.page.fresh('right'))} = {value}")
            value = held
        return [*lines, self.start(getattr(meaning.old, "dtype", None)), self.assignment(name, value, distinct)]

    @property
    def reads_target(self) -> bool:
        return any(isinstance(node, Read) and node.name == self.meaning.name for node in self.meaning.nodes())

    def start(self, dtype: np.dtype | None) -> str:
        """The line that makes the result, from the old target if there is one, which has this dtype."""
        name, wanted = variable(self.meaning.name), f"np.{self.meaning.dtype.name}"
        if dtype is None:
            return f"{name} = np.zeros({self.meaning.shape}, {wanted})"
        return f"{name} = {name}.copy()" if dtype == self.meaning.dtype else f"{name} = {name}.astype({wanted})"

    def scatter(self, name: str, right: Piece) -> list[str]:
        """Both sides read the old target, so then the new one has another name until it is done."""
        assert self.meaning.old
        start = self.start(self.meaning.old.dtype)
        if not self.reads_target:
            return [start, self.landing(name, right)]
        new = self.page.fresh("new")
        return [new + start.removeprefix(name), self.landing(new, right), f"{name} = {new}"]

    def sweep(self, start: Operand | None) -> list[str]:
        meaning, loops = self.meaning, []
        for index, downwards in meaning.sweeps:
            self.page.held[index] = self.page.fresh(index)
            loops.append(f"for {self.page.held[index]} in np.arange({meaning.extents[index]}){'[::-1]' * downwards}:")
        lines = [*loops, self.landing(variable(meaning.name), self.piece(meaning.right))]
        return [self.start(getattr(start, "dtype", None)), *("    " * depth + line for depth, line in enumerate(lines))]

    def landing(self, name: str, right: Piece) -> str:
        meaning, old = self.meaning, self.meaning.old
        self.cost += 4 * _CELL * self.cells(meaning.free) + _CALL * self.cells(())
        place = gathers.placed(meaning.axes, isinstance(old, Read) and old.padded, self.page, self.piece)
        if not all(meaning.shape):
            return "pass"
        value = right.aligned(place.axes).text
        if meaning.operator not in ("+=", "-=") or not (meaning.scatters or "set" in (a.kind for a in meaning.axes)):
            return f"{name}[{place.subscript}] {meaning.operator} {value}"
        value = f"np.{meaning.dtype.name}({value})" if isinstance(meaning.right, Number) else value
        value = f"np.where({place.inside}, {value}, False)" if place.inside else value
        if set(right.axes) != set(place.axes) and (right.axes or place.inside):  # `at` broadcasts a vector wrongly.
            value = f"np.broadcast_to({value}, {tuple(meaning.extents[index] for index in place.axes)})"
        return f"np.{'add' if meaning.operator == '+=' else 'subtract'}.at({name}, np.s_[{place.subscript}], {value})"

    def assignment(self, name: str, value: str, distinct: bool) -> str:
        meaning, kinds = self.meaning, [axis.kind for axis in self.meaning.axes]
        self.cost += _CELL * meaning.cells(meaning.free)
        simple = "set" not in kinds or (kinds.count("set") == 1 and "fixed" not in kinds)
        if distinct and simple and "group" not in kinds:
            where = subscript([axis.text for axis in meaning.axes])
        else:
            where = listing([self.page.coordinates(axis, meaning.free) for axis in meaning.axes])
        if "set" in kinds and meaning.operator in ("+=", "-="):
            typed = value if not isinstance(meaning.right, Number) else f"np.{meaning.dtype.name}({value})"
            return f"np.{'add' if meaning.operator == '+=' else 'subtract'}.at({name}, np.s_[{where}], {typed})"
        return f"{name}[{where}] {meaning.operator} {value}"
