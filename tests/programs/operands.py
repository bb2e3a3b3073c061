"""Random operands in every format and dtype."""

from dataclasses import dataclass
from itertools import count

import numpy as np
import scipy.sparse as sp

from explorer.api.tensor import Tensor
from explorer.language.functions import DTYPES
from programs import layouts

SCIPY = {"csr": sp.csr_array, "csc": sp.csc_array, "coo": sp.coo_array}
MOST_CELLS = 40_000  # of one tensor, and of the indices in scope


@dataclass
class Case:
    source: str
    names: dict

    def __repr__(self):
        def described(value):
            if not hasattr(value, "shape") or not value.shape:
                return getattr(value, "__name__", None) or repr(value)
            array = value.toarray() if sp.issparse(value) else np.asarray(value)
            listed = array.tolist() if array.size <= 64 else "..."
            fill = f" with fill {value.fill_value}" if getattr(value, "fill_value", 0) else ""
            return f"{getattr(value, 'format', 'dense')}{fill} {value.dtype} {value.shape} {listed}"

        return "\n".join([self.source, *(f"  {name}: {described(value)}" for name, value in self.names.items())])


class Operands:
    laid_out = 0.25  # the share of sparse matrices in BSR, DIA or ELL

    def __init__(self, random):
        self.random, self.numbers = random, np.random.default_rng(seed := random.randrange(2**16))
        self.layouts = np.random.default_rng([seed, 1])
        self.names, self.tensors, self.formats, self.serial = {}, {}, {}, count()
        self.sizes = [2, 3, 4, 5, 3, 4, 6, 1] + [0] * self.chance(25) + [9, 17, 33, 40] * 2 * self.chance(20)
        self.dtypes = [np.dtype(float)] if self.chance(45) else [self.pick(DTYPES) for _ in range(self.pick([1, 2, 3]))]
        self.extreme, self.filled, self.fills = self.chance(20), self.chance(22), {}

    def chance(self, percent):
        return self.random.randrange(100) >= 100 - percent

    def pick(self, options):
        return options[self.random.randrange(len(options))]

    def shuffled(self, items):
        items = list(items)
        return [items.pop(self.random.randrange(len(items))) for _ in range(len(items))]

    def given(self, hint, value):
        name = f"{hint}{next(self.serial)}"
        self.names[name] = value
        return name

    def format(self, order, shape=None):
        found = self.levels(order)
        return (
            self.layout(shape) if order == 2 and found != "dense" and self.layouts.random() < self.laid_out else found
        )

    def layout(self, shape):
        return layouts.spelling(self.layouts, shape, self.filled)

    def levels(self, order):
        if order == 2 and self.chance(55):
            return self.pick(["csr", "dense", "csr", "csc", "coo", "dcsr", "dcsc"])
        if self.chance(50):
            return self.pick(["dense", "csf", "dense", "coo"])
        levels = ""
        for _ in range(order):
            levels += self.pick("dsucq" + "cq" * 2 if levels[-1:] in ("u", "c", "q") else "dssu")
        return f"{levels}:{','.join(map(str, self.shuffled(range(order))))}"

    def values(self, shape, dtype):
        draw = self.numbers
        values = draw.integers(-3 * (dtype.kind != "u"), 5, shape).astype(float)
        if dtype.kind in "fc" and self.chance(60):
            values = draw.uniform(-2, 2, shape)
        if dtype.kind == "c":
            values = values + 1j * draw.integers(-2, 3, shape) * draw.choice([1, 0.3], shape)
        values = values.astype(dtype)
        if self.extreme and dtype.kind != "b":
            edges = [np.inf, -np.inf, np.nan] if dtype.kind in "fc" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
            values = np.where(draw.random(shape) < 0.15, draw.choice(np.array(edges, dtype), shape), values)
        return values

    def operand(self, shape, dtype, format=None):
        values, format = self.values(shape, dtype), format or self.format(len(shape), shape)
        kept = self.numbers.random(shape) < self.pick([0.5, 0.25, 1, 0.08, 0.7, 0.4, 0.5, 0.03])
        if format == "dense":
            return self.view(np.where(kept, values, dtype.type(0)) if self.chance(25) else values)
        entries = sp.coo_array((values[kept], np.nonzero(kept)), shape=shape)  # Its zeros stay stored.
        if format[:3] in ("bsr", "dia", "ell"):
            return layouts.matrix(self.layouts, entries, format)
        return SCIPY[format](entries) if format in SCIPY and len(shape) == 2 else Tensor(entries, format)

    def view(self, array):
        if self.chance(65):
            return array
        steps, modes = [self.pick([1, 2, -1, -2]) for _ in array.shape], self.shuffled(range(array.ndim))
        wide = np.zeros([array.shape[mode] * abs(steps[mode]) for mode in modes], array.dtype)
        view = wide.transpose(np.argsort(modes))[tuple(slice(None, None, step) for step in steps)]
        view[...] = array
        return view

    def tensor(self, shape):
        dtype = self.pick(self.dtypes)
        name = self.given("T", self.operand(shape, dtype))
        self.tensors[name] = shape, dtype
        if self.filled and self.chance(65):
            fill, operand = self.fill(dtype), self.names[name]
            if isinstance(operand, Tensor) and self.chance(50):
                self.names[name] = Tensor(operand.to_scipy(), operand.format, fill_value=fill)
            else:
                self.fills[name] = repr(fill) if self.chance(70) else self.given("f", fill)
        return name

    def fill(self, dtype):
        floats = [np.inf, -np.inf, np.inf, -np.inf, 1, 0.5, 0, *[np.nan] * self.extreme]
        return self.pick({"b": [True], "u": [1, 2], "i": [1, -1, 3, 0], "f": floats, "c": [1, 2j]}[dtype.kind])

    def integers(self, shape, low, high):
        """A tensor whose entries, and whose fill of 0, lie in the range."""
        dtype = self.pick([np.int64, np.int32, np.int8, *[np.uint8, np.uint64] * (low == 0)])
        values = self.numbers.integers(max(low, -100), min(high, 100), shape).astype(dtype)
        return self.given("I", self.view(values) if self.chance(70) else Tensor(values, self.format(len(shape), shape)))
