"""Finite elements: small dense matrices, each over its own list of variables, that add up to a sparse one."""

import numpy as np

from explorer.storage import memory


def coordinates(name: str, starts: np.ndarray, variables: np.ndarray, symmetry: str) -> tuple[np.ndarray, np.ndarray]:
    """Where each value belongs. An element is stored by columns, and only its lower triangle if it has a symmetry."""
    sizes = np.diff(starts)
    memory.require(96 * np.square(sizes, dtype=float).sum(), f"Assembling the elements in {name}", memory.DAMAGED)
    columns = np.arange(len(variables))
    tops = np.repeat(starts[:-1], sizes) if symmetry == "general" else columns + (symmetry == "skew-symmetric")
    heights = np.repeat(starts[1:], sizes) - tops
    rows = np.arange(heights.sum()) + np.repeat(tops - (np.cumsum(heights) - heights), heights)
    return variables[rows], np.repeat(variables, heights)
