"""What small work costs: new bounds, a check, a first result, and a whole cell."""

import itertools
import os
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from unittest import mock

import numpy as np
import scipy.sparse as sp
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import explorer
from benchmarks import matrices
from benchmarks.timing import medians


def rows() -> Iterator[list[str]]:
    A, x = sp.random_array((10, 10), density=0.3, format="csr", rng=0), np.ones(10)
    tall, starts = sp.csr_array(sp.vstack([A] * 500)), itertools.cycle(range(4990))
    kernel = partial(explorer.compile("y(i) = A(i(lo, lo + 10), j) * x(j)", A=tall, x=x, lo=0), A=tall, x=x)
    same, new = (medians({"": call}, 1)[""] for call in (lambda: kernel(lo=1), lambda: kernel(lo=next(starts))))
    yield ["A call whose window has moved", f"{new * 1e6:.0f} us", f"{same * 1e6:.0f} us with the same bounds"]
    grows = partial(explorer.compile("y(i) = A(i(0, n), j) * x(j)", A=tall, x=x, n=300), A=tall, x=x)
    extents = itertools.cycle(range(300, 500))
    yield [
        "A call with an extent not seen before",
        f"{medians({'': lambda: grows(n=next(extents))}, 1)[''] * 1e6:.0f} us",
        "",
    ]

    large = matrices.laplacian(1000)
    check = partial(explorer.check, "C(i,j) = A(i,j) + 2 * A(j,i)", A=large)
    yield ["The check of a result of 5M entries", f"{medians({'check': check}, 0)['check'] * 1e3:.0f} ms", ""]

    shell, factors = InteractiveShell.instance(), itertools.count(2)
    shell.user_ns.update(A=A, x=x)
    shell.run_line_magic("load_ext", "explorer")

    def source() -> str:
        return f"y(i) = {next(factors)} * A(i,j) * x(j)"  # A new literal makes new C.

    def cell() -> None:
        with capture_output():
            shell.run_cell_magic("tensor", "", source())

    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, EXPLORER_CACHE=folder):
        command = [os.environ.get("CC", "cc"), "-O2", "-shared", "-fPIC", "-x", "c", "-", "-o", f"{folder}/one.so"]
        calls = {
            "line": lambda: subprocess.run(command, input=b"int one(void) { return 1; }", check=True),
            "first": lambda: explorer.run(source(), A=A, x=x),
            "cell": cell,
        }
        cold = {name: seconds * 1e3 for name, seconds in medians(calls, 3).items()}
    ratio = f"{cold['first'] / cold['line']:.1f}x a one-line C file ({cold['line']:.0f} ms)"
    yield ["First result of a new expression", f"{cold['first']:.0f} ms", ratio]
    yield ["A new small cell, with check and walk", f"{cold['cell']:.0f} ms", ""]
