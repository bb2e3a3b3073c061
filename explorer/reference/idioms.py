"""A statement as someone who knows SciPy and NumPy well would write it: slices, `@`, gathers and shifted views."""

import itertools
import math
import string
from dataclasses import dataclass, field
from typing import NamedTuple

from explorer.language.functions import FUNCTIONS
from explorer.reference.absence import is_filled
from explorer.reference.numbers import SPECIAL, variable
from explorer.reference.tree import Axis, Call, Fold, Meaning, Node, Number, Read, factors, lookups, unique, walk
from explorer.storage.packed import Packed

_CELLS = 2**24  # of the largest temporary array that is not a result
_BATCH = 2**17  # cells gathered at a time, so that they stay in the cache
_SHIFTS = 64
_METHODS = (
    "sqrt",
    "sin",
    "tan",
    "sinh",
    "tanh",
    "expm1",
    "log1p",
    "sign",
    "floor",
    "ceil",
    "conj",
)  # of SciPy's arrays


class NoIdiom(Exception):
    """There is no sensible call for this statement."""


class Value(NamedTuple):
    """Python source that needs no brackets around it, and the index of each of its axes."""

    code: str
    indices: tuple[str, ...]
    sparse: bool = False


def idiom(meaning: Meaning) -> str:
    """Source that assigns the result. It expects `np`, `sp`, and sparse operands as SciPy arrays."""
    if [axis.kind for axis in meaning.axes] != ["plain"] * len(meaning.free) or meaning.sweeps:
        raise NoIdiom
    right = meaning.update or meaning.right
    nodes, order = list(walk(right)), meaning.free
    dense = not any(isinstance(node, Read) and isinstance(node.tensor, Packed) for node in nodes)
    cells = [meaning.cells(node.body.free) for node in nodes if isinstance(node, Fold) and node.reducer != "sum"]
    by_row = dense and len(order) > 1 and max(cells, default=0) > _BATCH * 8
    writer = _Writer(meaning, {order[0]} if by_row else set())
    value = writer.value(right)
    if set(value.indices) != set(order[by_row:]):
        raise NoIdiom
    code = _bare(_aligned(value, order[by_row:]))
    if by_row:
        code = f"np.array([{code} for {_loop(order[0])} in range({meaning.extents[order[0]]})])"
    return "\n".join([*writer.lines, f"{variable(meaning.name)} = {code}"])


def _flattened(node: Node) -> tuple[list[Node], tuple[str, ...]]:
    """The factors of a product and of the sums nested in it, and those sums' indices. Any pair may then go first."""
    parts: list[Node] = []
    over: tuple[str, ...] = ()
    for part in factors(node):
        slides = any(len(axis.terms) > 1 for read in walk(part) if isinstance(read, Read) for axis in read.axes)
        if isinstance(part, Fold) and part.reducer == "sum" and len(factors(part.body)) > 1 and not slides:
            inner, indices = _flattened(part.body)
            parts, over = parts + inner, (*over, *part.indices, *indices)
        else:
            parts.append(part)
    return parts, over


def _bare(code: str) -> str:
    """Without brackets that enclose all of it."""
    depths = list(itertools.accumulate({"(": 1, ")": -1}.get(character, 0) for character in code))
    return code[1:-1] if code.startswith("(") and 0 not in depths[:-1] else code


def _loop(index: str) -> str:
    return variable("".join(letter if letter.isalnum() else "_" for letter in index))


def _aligned(value: Value, order: tuple[str, ...]) -> str:
    """The value with its axes in this order, ready to broadcast over the rest."""
    moves = [value.indices.index(index) for index in order if index in value.indices]
    code = value.code
    if moves != sorted(moves):
        code += ".T" if len(moves) == 2 else f".transpose{tuple(moves)}"
    slots = list(itertools.dropwhile("None".__eq__, (":" if index in value.indices else "None" for index in order)))
    return f"{code}[{', '.join(slots)}]" if "None" in slots else code


def _einsum(values: list[Value], order: tuple[str, ...], optimize: bool) -> str:
    letters = dict(
        zip(unique(index for value in values for index in value.indices), string.ascii_letters[8:], strict=False)
    )
    spelled = [
        "".join(letters[index] for index in indices) for indices in (*(value.indices for value in values), order)
    ]
    arguments = ", ".join([_bare(value.code) for value in values] + ["optimize=True"] * optimize)
    return f'np.einsum("{",".join(spelled[:-1])}->{spelled[-1]}", {arguments})'


@dataclass
class _Writer:
    """The `held` indices are variables of a Python loop around the expression."""

    meaning: Meaning
    held: set[str]
    lines: list[str] = field(default_factory=list)

    def value(self, node: Node) -> Value:
        match node:
            case Number():
                return Value(f"({node.value!r})" if node.args else node.text, ())
            case Read() if not (node.padded or node.presence or is_filled(node) or lookups(node.axes)):
                return self.read(node)
            case Call("*"):
                return self.fold(Fold("sum", (), node, node.free, node.dtype))
            case Call() if not node.own and node.function not in SPECIAL:
                return self.call(node.function, [self.value(arg) for arg in node.args])
            case Fold() if not node.upto and node.reducer not in SPECIAL:
                return self.fold(node)
        raise NoIdiom

    def subscript(self, axis: Axis) -> str:
        loose = [(index, step) for index, step in axis.terms if index not in self.held]
        if axis.kind == "set" or len(loose) > 1:
            raise NoIdiom
        if len(loose) == len(axis.terms) and axis.kind != "affine":
            return axis.text
        terms = [f"{step}*" * (step != 1) + _loop(index) for index, step in axis.terms if index in self.held]
        start = " + ".join(terms + [str(axis.offset)] * (axis.offset != 0 or not terms))
        if not loose:
            return start
        ((index, step),) = loose
        if step < 0:
            raise NoIdiom
        return f"{start}:{start} + {step * self.meaning.extents[index]}" + f":{step}" * (step != 1)

    def read(self, read: Read) -> Value:
        sparse = isinstance(read.tensor, Packed)
        parts = [
            ":" if axis.kind == "set" and axis.indices[0] not in self.held else self.subscript(axis)
            for axis in read.axes
        ]
        code = variable(read.name)
        for mode, axis in enumerate(read.axes):
            code += f"[{':, ' * mode}{axis.text}]" if axis.kind == "set" else ""
        while parts and parts[-1] == ":":
            parts.pop()
        code += f"[{', '.join(parts)}]" if parts else ""
        indices = tuple(index for axis in read.axes for index in axis.indices if index not in self.held)
        if len(indices) == 2 and indices[0] == indices[1]:
            return Value(f"{code}.diagonal()", indices[:1])
        if len(set(indices)) < len(indices):
            raise NoIdiom
        return Value(code, indices, sparse and bool(indices))

    def call(self, function: str, args: list[Value]) -> Value:
        order = unique(index for arg in sorted(args, key=lambda arg: -len(arg.indices)) for index in arg.indices)
        if args[0].sparse and function in _METHODS:
            return args[0]._replace(code=f"{args[0].code}.{function}()")
        sparse = [arg.sparse for arg in args if arg.indices]
        keeps = function in ("+", "-", "negative", "abs") and all(
            arg.sparse and len(arg.indices) == len(order) for arg in args
        )
        keeps = keeps or (function in ("/", "**") and args[0].sparse and not args[1].indices)
        if (any(sparse) and not keeps and (all(sparse) or function not in ("+", "-"))) or not FUNCTIONS[function].c:
            raise NoIdiom
        if not keeps and self.meaning.cells(order) > max(_CELLS, math.prod(self.meaning.shape)):
            raise NoIdiom
        codes = [_aligned(arg, order) for arg in args]
        if not FUNCTIONS[function].precedence:
            return Value(f"np.{function}({', '.join(map(_bare, codes))})", order, keeps)
        symbol = "-" if function == "negative" else function
        return Value(f"({symbol}{codes[0]})" if len(codes) == 1 else f"({codes[0]} {symbol} {codes[1]})", order, keeps)

    def fold(self, node: Fold) -> Value:
        if not set(node.indices) <= set(node.body.free):
            raise NoIdiom
        sliding = [
            axis for read in walk(node.body) if isinstance(read, Read) for axis in read.axes if len(axis.terms) > 1
        ]
        shifted = [index for index in node.indices if any(index in axis.indices for axis in sliding)]
        if node.reducer == "sum" and shifted and self.meaning.cells(shifted) <= _SHIFTS:
            self.held.update(shifted)
            term = self.product(
                [self.value(part) for part in factors(node.body)], tuple(set(node.indices) - set(shifted))
            )
            loops = " ".join(f"for {_loop(index)} in range({self.meaning.extents[index]})" for index in shifted)
            return term._replace(code=f"sum({_bare(term.code)} {loops})")
        if node.reducer == "sum":
            parts, inner = _flattened(node.body)
            return self.product([self.value(part) for part in parts], (*node.indices, *inner))
        return self.reduced(self.value(node.body), node.reducer, node.indices)

    def reduced(self, value: Value, reducer: str, over: tuple[str, ...]) -> Value:
        along = tuple(at for at, index in enumerate(value.indices) if index in over)
        kept = tuple(index for index in value.indices if index not in over)
        argument = f"axis={along if len(along) > 1 else along[0]}" if kept else ""
        return Value(
            f"{value.code}.{reducer}({argument})", kept, value.sparse and bool(kept) and reducer in ("min", "max")
        )

    def product(self, values: list[Value], over: tuple[str, ...]) -> Value:
        """The product of the values, summed over some indices, taking the cheapest step that is open each time."""
        scales = [value for value in values if not value.indices]
        values = [value for value in values if value.indices]
        while len(values) > 1 and (step := self.pair(values, over)):
            pair, joined = step
            values = [joined if at == pair[0] else value for at, value in enumerate(values) if at != pair[1]]
        order = tuple(
            index for index in self.meaning.extents if index not in over and any(index in v.indices for v in values)
        )
        if len(values) > 1 or (over and values[0].sparse and len(values[0].indices) > 2):
            dense = not any(value.sparse for value in values)
            values = [Value(_einsum(values, order, len(values) > 2), order) if dense else self.gathered(values, order)]
        elif values and set(over) & set(values[0].indices):
            values = [self.reduced(values[0], "sum", over)]
        parts = [*scales, *values]
        return parts[-1]._replace(code=f"({' * '.join(part.code for part in parts)})") if len(parts) > 1 else parts[0]

    def pair(self, values: list[Value], over: tuple[str, ...]) -> tuple[tuple[int, int], Value] | None:
        """Two values that one `@` or `*` joins without making anything needlessly large."""
        options = []
        for (m, a), (n, b) in itertools.combinations(enumerate(values), 2):
            others = [value for at, value in enumerate(values) if at not in (m, n)]
            shared = [index for index in a.indices if index in b.indices]
            both = unique((*a.indices, *b.indices))
            closed = len(shared) == 1 and shared[0] in over and not any(shared[0] in other.indices for other in others)
            if closed and max(len(a.indices), len(b.indices)) <= 2:
                rows, columns = (tuple(index for index in side.indices if index not in shared) for side in (a, b))
                sampled = any(other.sparse and {*rows, *columns} <= set(other.indices) for other in others)
                if not (rows and columns and sampled and not (a.sparse and b.sparse)):
                    code = f"({_aligned(a, (*rows, *shared))} @ {_aligned(b, (*shared, *columns))})"
                    joined = Value(code, (*rows, *columns), a.sparse and b.sparse and bool(rows or columns))
                    options.append((self.meaning.cells(joined.indices), (m, n), joined))
            elif not over or (set(a.indices) == set(b.indices) and (a.sparse or b.sparse or others)):
                wide = max(a, b, key=lambda side: (side.sparse, len(side.indices)))
                if len(wide.indices) == len(both) <= 2 or not wide.sparse:
                    order = unique((*wide.indices, *both))
                    options.append(
                        (0, (m, n), Value(f"({_aligned(a, order)} * {_aligned(b, order)})", order, wide.sparse))
                    )
        return min(options)[1:] if options else None

    def gathered(self, values: list[Value], order: tuple[str, ...]) -> Value:
        """One sparse value against dense ones: gathers their rows at its stored entries, a batch at a time."""
        sparse, *dense = sorted(values, key=lambda value: not value.sparse)
        if any(value.sparse for value in dense):
            raise NoIdiom
        stored, rest = sparse.indices, tuple(index for index in order if index not in sparse.indices)
        kept = tuple(index for index in order if index in stored)
        name, entry = f"stored{len(self.lines) or ''}", "#"
        coords = {index: f"{name}.coords[{at}]" for at, index in enumerate(stored)}
        pieces = [Value(f"{name}.data[batch]", (entry,))]
        for value in dense:
            picked = tuple(index for index in value.indices if index in stored)
            others = tuple(index for index in value.indices if index not in stored)
            rows = f"[{', '.join(coords[index] + '[batch]' for index in picked)}]" if picked else ""
            pieces.append(Value(_aligned(value, (*picked, *others)) + rows, (entry,) * bool(picked) + others))
        size = max(
            1, _BATCH // max(1, self.meaning.cells(unique(i for piece in pieces for i in piece.indices if i != entry)))
        )
        self.lines += [
            f"{name} = {sparse.code}.tocoo()",
            f"batches = [slice(k, k + {size}) for k in range(0, {name}.nnz + 1, {size})]",
            f"{name}_terms = np.concatenate([{_einsum(pieces, (entry, *rest), False)} for batch in batches])",
        ]
        shape = tuple(self.meaning.extents[index] for index in kept)
        if not kept:
            return Value(f"{name}_terms.sum(axis=0)", rest)
        if not rest and len(kept) > 1:
            array = "csr_array" if len(kept) == 2 else "coo_array"
            return Value(
                f"sp.{array}(({name}_terms, ({', '.join(map(coords.__getitem__, kept))})), shape={shape})", kept, True
            )
        if len(kept) > 1 or len(rest) > 1:
            raise NoIdiom
        ones = f"np.ones({name}.nnz, {name}_terms.dtype), {coords[kept[0]]}, np.arange({name}.nnz + 1)"
        return Value(f"(sp.csc_array(({ones}), shape=({shape[0]}, {name}.nnz)) @ {name}_terms)", (*kept, *rest))
