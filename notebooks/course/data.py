"""Seeded data for the lessons. Small operands hold the digits 1 to 9, so that sums can be followed by eye."""

import math

import numpy as np
import scipy.sparse as sp

Seed = int | np.random.Generator


def dense(*shape: int, seed: Seed = 0) -> np.ndarray:
    """A NumPy array without zeros."""
    return np.random.default_rng(seed).integers(1, 10, shape).astype(float)


def coo(*shape: int, stored: int, seed: Seed = 0) -> sp.coo_array:
    """A sparse array of any order, with `stored` entries at sorted, distinct places."""
    rng = np.random.default_rng(seed)
    places = np.sort(rng.choice(math.prod(shape), stored, replace=False))
    coords = np.array(np.unravel_index(places, shape), np.int32)  # as wide as a conversion's, so that sizes compare
    return sp.coo_array((dense(stored, seed=rng), tuple(coords)), shape=shape)


def csr(rows: int, columns: int, *, stored: int, seed: Seed = 0) -> sp.csr_array:
    """A sparse matrix, stored by rows."""
    return coo(rows, columns, stored=stored, seed=seed).tocsr()


def vector(size: int, coords: list[int]) -> sp.coo_array:
    """A sparse vector with entries at these coordinates."""
    return sp.coo_array((dense(len(coords), seed=sum(coords)), (np.array(coords, np.int32),)), shape=(size,))


def picture(size: int, seed: Seed = 0) -> np.ndarray:
    """A noisy square image of a disc, a bar and a wedge."""
    y, x = np.mgrid[:size, :size] / size
    disc = (x - 0.32) ** 2 + (y - 0.34) ** 2 < 0.045
    bar = (abs(x - 0.76) < 0.09) & (abs(y - 0.42) < 0.3)
    wedge = (y < 0.9) & (y > 0.64 + abs(x - 0.36))
    return 0.9 * disc + 0.7 * bar + 0.5 * wedge + np.random.default_rng(seed).normal(0, 0.03, (size, size))


def links(nodes: int, edges: int, seed: Seed = 0) -> sp.csr_array:
    """A directed graph of about `edges` ones, in which low-numbered nodes are popular and every node has a link out."""
    rng = np.random.default_rng(seed)
    sources = np.concatenate([np.arange(nodes), rng.integers(0, nodes, edges - nodes)])
    targets = (nodes * rng.random(edges) ** 3).astype(int)
    targets = np.where(targets == sources, (targets + 1) % nodes, targets)
    graph = _graph(np.ones(edges), sources, targets, nodes)
    graph.data[:] = 1
    return graph


def friends(nodes: int, edges: int, seed: Seed = 0) -> sp.csr_array:
    """A symmetric graph of ones, without loops."""
    graph = links(nodes, edges, seed)
    return graph.maximum(graph.T).tocsr()


def flights(nodes: int, edges: int, seed: Seed = 0) -> sp.csr_array:
    """A symmetric graph whose entries are positive lengths."""
    rng = np.random.default_rng(seed)
    graph = links(nodes, edges, rng)
    graph.data[:] = dense(graph.nnz, seed=rng)
    return graph.maximum(graph.T).tocsr()


def grid(side: int) -> sp.csr_array:
    """The graph of a square grid, numbered row by row: a one for each pair of neighbours."""
    line = sp.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(side, side))
    return sp.csr_array(sp.kronsum(line, line))


def laplacian(side: int) -> sp.csr_array:
    """The Laplacian of that grid, which is symmetric and positive definite."""
    return sp.csr_array(4 * sp.eye_array(side**2) - grid(side))


def _graph(values: np.ndarray, sources: np.ndarray, targets: np.ndarray, nodes: int) -> sp.csr_array:
    return sp.csr_array((values, (sources.astype(np.int32), targets.astype(np.int32))), shape=(nodes, nodes))
