"""`tensor-explorer demo`: two cells, checked and traced, with no browser."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from explorer.api.check import check
from explorer.api.kernel import run
from explorer.api.tensor import Tensor
from explorer.api.trace import trace
from explorer.cli.verdict import described
from explorer.runtime.build import toolchain

_PRODUCT = "A(i, j) = B(i(1, 4), j) * C(i, j(5, 10))"
_STRIDE = "a(i) = b(i(0, n, 5 /* stride */))"


def main(arguments: list[str]) -> int:
    argparse.ArgumentParser(
        prog="tensor-explorer demo",
        description="Run two cells, check them against NumPy, and write the first one's walk to ./walk.html.",
    ).parse_args(arguments)
    toolchain.pass_over(toolchain.find())
    print(f"C compiler: {toolchain.describe()}", flush=True)
    rng = np.random.default_rng(0)

    def scattered(*shape: int) -> np.ndarray:
        return rng.integers(1, 10, shape) * (rng.random(shape) < 0.6) * 1.0

    matrices = {"B": sp.csr_array(scattered(6, 5)), "C": sp.csr_array(scattered(3, 12))}
    vector = {"b": Tensor(scattered(30), "s"), "n": 30}
    verdicts = [_cell("A", _PRODUCT, matrices), _cell("a", _STRIDE, vector)]
    page = Path("walk.html").absolute()
    trace(_PRODUCT, **matrices).save(page)
    print(f"\nTo step through the first kernel, open {page}")
    return int(not all(verdicts))


def _cell(name: str, source: str, names: dict[str, Any]) -> bool:
    print(f"\n%%tensor\n{source}\n", flush=True)
    print(described(name, run(source, **names)))
    print(verdict := check(source, **names))
    return bool(verdict.ok)
