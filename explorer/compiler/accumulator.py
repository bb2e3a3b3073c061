"""How a reduction's terms come together. Every loop shape, writer and thread folds through here."""

from dataclasses import dataclass

import numpy as np

from explorer.compiler import ir
from explorer.language.functions import FUNCTIONS, identity
from explorer.language.typing.typed import BOOL

_WIDER = {np.dtype(np.float32): np.dtype(np.float64), np.dtype(np.complex64): np.dtype(np.complex128)}


@dataclass(frozen=True)
class Accumulator:
    """Terms of `dtype` are combined into a total of the `held` dtype, which is rounded to `dtype` once, at the end.

    A sum in single precision is held in double, unless it is known to be short. A term passes through at most two short
    sums, a register tile's and the result's, which is what keeps the loss within `SINGLE_LOSS`.
    """

    combine: str  # a key of FUNCTIONS
    dtype: np.dtype
    held: np.dtype

    @staticmethod
    def of(combine: str, dtype: np.dtype, short: bool = False) -> "Accumulator":
        return Accumulator(combine, dtype, _WIDER.get(dtype, dtype) if combine in ("+", "-") and not short else dtype)

    @property
    def identity(self) -> np.generic:
        return identity(self.combine, self.held)

    @property
    def ignores_absence(self) -> bool:
        """Whether an absent term, which counts as 0, may be left out."""
        return bool(self.identity == 0)

    @property
    def is_widened(self) -> bool:
        return self.held != self.dtype

    # In the kernel

    def start(self) -> ir.Expr:
        return ir.constant(self.identity)

    def fold(self, total: ir.Var | ir.Item, term: ir.Expr, times: ir.Var | None = None) -> ir.Stmt:
        """With `times`, the term stands for so many equal ones."""
        term = ir.converted(term, self.dtype, self.held)
        return self.merge(total, self._repeated(term, times) if times else term)

    def fold_product(self, total: ir.Item, left: ir.Expr, right: ir.Expr) -> ir.Stmt:
        """With one rounding, for a sum of real products that is not widened."""
        return ir.Assign(total, ir.math("fma", self.held, left, right, total))

    def fold_ordinary(self, total: ir.Item, term: ir.Var) -> ir.Stmt:
        """With one comparison, for a minimum or maximum whose terms are not nan."""
        return ir.Assign(total, ir.select(total < term if self.combine == "minimum" else total > term, total, term))

    def merge(self, total: ir.Var | ir.Item, other: ir.Expr) -> ir.Stmt:
        """`other` is the total of some other terms."""
        return ir.Assign(total, other, self.combine)

    def finish(self, total: ir.Expr) -> ir.Expr:
        return ir.converted(total, self.held, self.dtype)

    def _repeated(self, term: ir.Expr, times: ir.Var) -> ir.Expr:
        if self.combine not in ("+", "*") or self.held == BOOL:
            return term
        if self.combine == "+" and self.held.kind == "c":
            return ir.Op("*", (term, times))
        count = ir.converted(times, times.dtype, self.held)
        return ir.math("*" if self.combine == "+" else "**", self.held, term, count)

    # After it

    def merge_arrays(self, totals: np.ndarray, others: np.ndarray) -> None:
        with np.errstate(all="ignore"):
            FUNCTIONS[self.combine].numpy(totals, others, out=totals)

    def finish_array(self, totals: np.ndarray) -> np.ndarray:
        if not self.is_widened:
            return totals
        with np.errstate(all="ignore"):
            return totals.astype(self.dtype)

    def reduce_runs(self, terms: np.ndarray, starts: np.ndarray, points: int) -> np.ndarray:
        """The finished total of each run of terms. A run with fewer than `points` had absent ones too."""
        ufunc = FUNCTIONS[self.combine].numpy
        assert isinstance(ufunc, np.ufunc)
        totals = terms if len(starts) == len(terms) else ufunc.reduceat(terms, starts, dtype=self.held)
        if not self.ignores_absence:
            totals = np.where(np.diff(starts, append=len(terms)) < points, ufunc(totals, self.held.type(0)), totals)
        return totals.astype(self.dtype, copy=False)
