"""Seeded test matrices."""

import numpy as np
import scipy.sparse as sp


def laplacian(side: int) -> sp.csr_array:
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return narrow(sp.kronsum(line, line, format="csr"))


def from_row_lengths(lengths: np.ndarray, rng: np.random.Generator) -> sp.csr_array:
    rows = np.repeat(np.arange(len(lengths)), lengths)
    entries = rng.uniform(0.5, 1.5, len(rows)), (rows, rng.integers(0, len(lengths), len(rows)))
    return narrow(sp.csr_array(entries, shape=(len(lengths), len(lengths))))


def uniform(rows: int) -> sp.csr_array:
    rng = np.random.default_rng(1)
    return from_row_lengths(rng.poisson(10, rows), rng)


def power_law(rows: int) -> sp.csr_array:
    """Row lengths follow a Pareto law, with a mean of about 10; the longest has some thousands of entries."""
    rng = np.random.default_rng(2)
    weights = np.minimum(rng.pareto(1.3, rows) + 1, rows / 50)
    return from_row_lengths(np.rint(weights * 10 / weights.mean()).astype(int), rng)


def half_shared(matrix: sp.csr_array) -> sp.csr_array:
    """As many entries, half of them where the matrix has one."""
    rng, entries = np.random.default_rng(3), matrix.tocoo()
    columns = np.where(rng.random(entries.nnz) < 0.5, entries.col, rng.integers(0, matrix.shape[1], entries.nnz))
    return narrow(sp.csr_array((rng.uniform(0.5, 1.5, entries.nnz), (entries.row, columns)), shape=matrix.shape))


def narrow(matrix: sp.sparray) -> sp.csr_array:
    """Sorted float64 CSR with 32-bit indices, on which SciPy is at its fastest."""
    matrix = sp.csr_array(matrix)
    matrix.sum_duplicates()
    arrays = matrix.data.real.astype(float), matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return sp.csr_array(arrays, shape=matrix.shape)


def standard() -> dict[str, sp.csr_array]:
    return {"Laplacian": laplacian(1000), "uniform": uniform(200_000), "power law": power_law(200_000)}
