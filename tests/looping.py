"""Programs with loops or with work across statements, each with its operands and NumPy's answers."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph


class Case(NamedTuple):
    source: str
    names: dict
    expected: dict


_line = sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(4, 4))
A = sp.csr_array(sp.kronsum(_line, _line))
b, x = np.random.default_rng(0).random(16), np.random.default_rng(1).random(9)

CASES = {
    "cg": Case(
        """k = 0
r(i) = b(i)
p(i) = r(i)
rr = r(i) * r(i)
while (rr > tol**2) & (k < 50):
    q(i) = A(i, j) * p(j)
    alpha = rr / sum(i, p(i) * q(i))
    x(i) += alpha * p(i)
    r(i) -= alpha * q(i)
    new = r(i) * r(i)
    p(i) = r(i) + new / rr * p(i)
    rr = new
    k += 1
return x, k""",
        {"A": A, "b": b, "x": np.zeros(16), "tol": 1e-10},
        {"x": np.linalg.solve(A.toarray(), b), "k": 9},
    ),
    "bfs": Case(
        """format f: s
depth = 0
while any(i, f(i)):
    depth += 1
    level(i) += depth * f(i)
    f(j) = any(i, f(i) & stored(A(i, j))) & (level(j) == 0)
return level""",
        {"A": A, "f": np.arange(16) == 0, "level": np.zeros(16, int)},
        {"level": csgraph.shortest_path(abs(A), unweighted=True, indices=0) + 1},
    ),
    "nested": Case(
        "s = 0\nfor a in range(5, 0, -2):\n    for c in range(a):\n        s += a * x(c)\n    s *= 2\nreturn s",
        {"x": x},
        {"s": 40 * x[:5].sum() + 12 * x[:3].sum() + 2 * x[0]},
    ),
    "sliding": Case(
        "for t in range(len(x) - 3):\n    h(t) = x(i(t, t + 4))\nreturn h",
        {"x": x, "h": np.zeros(6)},
        {"h": np.convolve(x, np.ones(4), "valid")},
    ),
    "shifted": Case(
        "for t in range(7):\n    h(t) = x(k + t) * w(k)\nreturn h",
        {"x": x, "w": b[:3], "h": np.zeros(7)},
        {"h": np.correlate(x, b[:3])},
    ),
    "growing": Case(
        "s = 0.0\nfor t in range(1, 9):\n    s += x(i(0, t)) * x(i(9 - t, 9))\nreturn s",
        {"x": x},
        {"s": sum(x[:t] @ x[9 - t :] for t in range(1, 9))},
    ),
    "no turns": Case("for t in range(n):\n    x(i) = x(i(0, 9)) / 2\nreturn x", {"x": x, "n": 0}, {"x": x}),
    "never true": Case("while sum(i, x(i)) < 0:\n    x(i) += 1\nreturn x", {"x": x}, {"x": x}),
    "two loops": Case(
        "s = 1.0\nfor t in range(8):\n    s *= 3\ny(i) = s * x(i)\n"
        "while s > 1:\n    s = s / 3\nz(i) = y(i) + s\nreturn z",
        {"x": x},
        {"z": 3**8 * x + 1},
    ),
    "hoisted": Case(
        "for t in range(7):\n    c = sum(i, b(i))\n    x(i) = x(i) / 2 + c\nreturn x",
        {"x": x, "b": b},
        {"x": x / 2**7 + b.sum() * (2 - 2.0**-6)},
    ),
    "inlined": Case(
        "G(i, j) = abs(x(i) - x(j))\nunread(i) = 2 * x(i(0, 4))\nm(i) = max(j, G(i, j))\nreturn m",
        {"x": x},
        {"m": abs(x[:, None] - x).max(1)},
    ),
}
