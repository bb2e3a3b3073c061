"""Real kernels, each written in the first way that comes to mind, and what `explorer.profile` says of them.

python -m benchmarks.profiled [name ...]
"""

import argparse
import textwrap
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

import explorer

Case = tuple[str, dict[str, Any]]
KERNELS: dict[str, Callable[[np.random.Generator], Case]] = {}


def kernel(make: Callable[[np.random.Generator], Case]) -> None:
    KERNELS[make.__name__] = make


def scattered(rng: np.random.Generator, rows: int, columns: int, each: int) -> sp.coo_array:
    """As it is usually built: from a list of triples in no order."""
    places = rng.integers(rows, size=rows * each), rng.integers(columns, size=rows * each)
    return sp.coo_array((rng.random(rows * each) + 0.1, places), shape=(rows, columns))


def graph(rng: np.random.Generator, nodes: int, each: int) -> sp.csr_array:
    edges = sp.triu(scattered(rng, nodes, nodes, each), 1)
    return sp.csr_array(edges + edges.T > 0, dtype=float)


def laplacian(side: int) -> sp.csr_array:
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sp.csr_array(sp.kronsum(line, line))


@kernel
def attention(rng: np.random.Generator) -> Case:
    source = """
        S(i, j) = Q(i, d) * K(j, d) / 8
        E(i, j) = exp(S(i, j) - max(k, S(i, k)))
        O(i, d) = E(i, j) * V(j, d) / sum(k, E(i, k))"""
    return source, {name: rng.standard_normal((1024, 64)) for name in "QKV"}


@kernel
def masked_attention(rng: np.random.Generator) -> Case:
    source = """
        S(i, j) = Q(i, d) * K(j, d) / 8
        E(i, j) = M(i, j) * exp(S(i, j))
        O(i, d) = E(i, j) * V(j, d) / sum(k, E(i, k))"""
    near = abs(np.subtract.outer(np.arange(2048), np.arange(2048))) < 16
    return source, {"M": near * 1.0, **{name: rng.standard_normal((2048, 64)) for name in "QKV"}}


@kernel
def als_step(rng: np.random.Generator) -> Case:
    source = """
        G(u, a, b) = (R(u, i) != 0) * V(i, a) * V(i, b)
        rhs(u, a) = R(u, i) * V(i, a)
        return G, rhs"""
    return source, {"R": scattered(rng, 5000, 3000, 30), "V": rng.random((3000, 16))}


@kernel
def factorisation_gradient(rng: np.random.Generator) -> Case:
    source = """
        P(u, i) = U(u, k) * V(i, k)
        E(u, i) = where(R(u, i) != 0, R(u, i) - P(u, i), 0)
        G(u, k) = E(u, i) * V(i, k)"""
    return source, {
        "R": scattered(rng, 3000, 2000, 20).tocsr(),
        "U": rng.random((3000, 16)),
        "V": rng.random((2000, 16)),
    }


@kernel
def tf_idf(rng: np.random.Generator) -> Case:
    source = """
        df(t) = sum(d, C(d, t) > 0)
        W(d, t) = C(d, t) / sum(s, C(d, s)) * log(n / (1 + df(t)))
        N(d, t) = W(d, t) / sqrt(sum(s, W(d, s)**2))"""
    return source, {"C": scattered(rng, 5000, 20_000, 40).tolil(), "n": 5000}


@kernel
def triangles(rng: np.random.Generator) -> Case:
    source = """
        P(i, k) = A(i, j) * A(j, k)
        t = sum(i, k, P(i, k) * A(i, k)) / 6"""
    return source, {"A": graph(rng, 20_000, 12)}


@kernel
def multigrid_cycle(rng: np.random.Generator) -> Case:
    source = """
        for s in range(3): x(i) += 0.2 * (b(i) - A(i, j) * x(j))
        r(i) = b(i) - A(i, j) * x(j)
        c(k) = P(i, k) * r(i)
        B(k, l) = P(i, k) * A(i, j) * P(j, l)
        e(k) = 0 * c(k)
        for s in range(10): e(k) += (c(k) - B(k, l) * e(l)) / (2 * B(k, k))
        x(i) += P(i, k) * e(k)
        for s in range(3): x(i) += 0.2 * (b(i) - A(i, j) * x(j))"""
    side, pairs = 256, sp.kron(sp.eye_array(128), np.ones((2, 1)))
    names = {"A": laplacian(side), "P": sp.csr_array(sp.kron(pairs, pairs))}
    return source, names | {"b": rng.random(side**2), "x": np.zeros(side**2)}


@kernel
def element_assembly(rng: np.random.Generator) -> Case:
    source = """
        L(e, a, b) = area(e) * G(e, a, d) * G(e, b, d)
        K(node(e, a), node(e, b)) += L(e, a, b)"""
    side = 64
    corners = np.arange(side**2).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    node = np.concatenate([corners + [0, 1, side], corners + [1, side, side + 1]])
    names = {"area": rng.random(len(node)), "G": rng.random((len(node), 3, 2)), "K": np.zeros((side**2, side**2))}
    return source, names | {"node": node}


@kernel
def pagerank(rng: np.random.Generator) -> Case:
    source = """
        for t in range(20):
            r(i) = 0.15 / len(r) + 0.85 * A(j, i) * r(j) / sum(k, A(j, k))"""
    return source, {"A": scattered(rng, 100_000, 100_000, 10).tocsr(), "r": np.full(100_000, 1e-5)}


@kernel
def shortest_paths(rng: np.random.Generator) -> Case:
    source = """
        for t in range(8):
            d(i) = minimum(d(i), min(j, where(A(i, j) > 0, A(i, j) + d(j), inf)))"""
    return source, {"A": scattered(rng, 5000, 5000, 8).tocsr(), "d": np.r_[0, np.full(4999, np.inf)]}


@kernel
def cheap_edges(rng: np.random.Generator) -> Case:
    source = "cost(i) = sum(j, where(A(i, j) < limit(j), A(i, j) * load(j), 0))"
    return source, {"A": scattered(rng, 8000, 8000, 10).tocsr(), "limit": rng.random(8000), "load": rng.random(8000)}


@kernel
def strong_ties(rng: np.random.Generator) -> Case:
    names = {"A": scattered(rng, 10_000, 10_000, 10).tocsr(), "w": rng.random(10_000)}
    return "strong(i) = sum(j, A(i, j) > w(i) * w(j))", names


@kernel
def k_means(rng: np.random.Generator) -> Case:
    source = """
        D(p, c) = sum(f, (X(p, f) - M(c, f))**2)
        near(p) = argmin(c, D(p, c))
        H(p, c) = (near(p) == c) * 1.0; range c: len(M)
        new(c, f) = H(p, c) * X(p, f) / maximum(sum(q, H(q, c)), 1)"""
    return source, {"X": rng.random((20_000, 32)), "M": rng.random((64, 32))}


@kernel
def graph_convolution(rng: np.random.Generator) -> Case:
    source = """
        d(i) = sum(j, A(i, j)) + 1
        N(i, j) = (A(i, j) + (i == j)) / sqrt(d(i) * d(j))
        Y(i, g) = maximum(sum(j, f, N(i, j) * X(j, f) * W(f, g)), 0)"""
    return source, {"A": graph(rng, 3000, 8), "X": rng.random((3000, 64)), "W": rng.standard_normal((64, 16))}


@kernel
def mttkrp(rng: np.random.Generator) -> Case:
    cube = rng.random((200, 200, 200)) * (rng.random((200, 200, 200)) < 0.005)
    return "M(i, r) = T(i, j, k) * B(j, r) * C(k, r)", {
        "T": cube,
        "B": rng.random((200, 16)),
        "C": rng.random((200, 16)),
    }


@kernel
def blur(rng: np.random.Generator) -> Case:
    source = "Y(i, j) = X(i + p - 2, j + q - 2) * w(p, q); pad X; range i: len(X), j: len(X)"
    return source, {"X": rng.random((1024, 1024)), "w": rng.random((5, 5))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=f"any of {', '.join(KERNELS)}")
    chosen = parser.parse_args().names or list(KERNELS)
    if unknown := [name for name in chosen if name not in KERNELS]:
        parser.error(f"there is no kernel {unknown[0]}")
    for name in chosen:
        source, names = KERNELS[name](np.random.default_rng(0))
        source, began = textwrap.dedent(source).strip(), time.perf_counter()
        report = explorer.profile(source, **names)
        print(f"## {name}, profiled in {time.perf_counter() - began:.1f} s\n\n{source}\n\n{report}\n", flush=True)


if __name__ == "__main__":
    main()
