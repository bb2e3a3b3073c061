"""Means, variances and log-sum-exps of runs of terms, with the bound that a careful evaluation keeps to."""

from dataclasses import replace
from typing import Any

import numpy as np

from explorer.reference.folds import SLACK, Runs, folded
from explorer.reference.rounding import Estimate, epsilon, library_error, loss, size


def empty(reducer: str) -> float:
    return -np.inf if reducer == "logsumexp" else np.nan


def statistic(reducer: str, dtype: np.dtype, term: Estimate, runs: Runs, count: float) -> Estimate:
    """Each run stands for `count` terms."""
    values = np.broadcast_to(term.value, runs.owners.shape)
    term = replace(term, value=values if values.dtype.kind in "fc" else values.astype(dtype))
    total = folded("sum", term.value.dtype, term, runs)
    mean = (total.value / count).astype(term.value.dtype)
    drift = total.error / count + np.where(np.isfinite(mean), 2 * epsilon(dtype) * size(mean), 0)
    if reducer == "mean":
        return replace(total, value=mean, error=drift)
    if reducer == "logsumexp":
        value, error = _log_sum_exp(term, runs, dtype)
    else:
        value, error = _variance(term, runs, dtype, count, drift)
    if reducer == "std":
        value, error = np.sqrt(value), np.minimum(np.sqrt(error), np.nan_to_num(error / np.sqrt(value), nan=np.inf))
    value = value.astype(dtype)
    error = error + np.where(np.isfinite(value), SLACK * epsilon(dtype) * size(value), 0)
    return replace(total, value=value, error=error, terms=int(min(count, 2**62)))


def _wide(values: np.ndarray) -> np.ndarray:
    return values.astype(np.result_type(values, np.float64), copy=False)


def _variance(term: Estimate, runs: Runs, dtype: np.dtype, count: float, drift: Any) -> tuple[Any, Any]:
    """A mean that is off by `drift` adds only its square, which is why a large mean costs no digits."""
    values = _wide(term.value)
    centred = values - (runs.total(values) / count)[runs.owners]
    deviations = np.abs(centred - (runs.total(centred) / count)[runs.owners])  # free of this mean's own rounding
    squares = runs.total(deviations**2)
    value, visited = squares / count, np.diff(runs.starts, append=len(values))
    carried = runs.total(term.error * (2 * deviations + term.error)) / count if np.any(term.error) else 0
    share = loss(dtype, np.maximum(visited, runs.total((values != 0).astype(float)))) + SLACK * epsilon(dtype)
    error = carried + drift**2 + share * (value + drift**2) + np.where(value > 0, np.finfo(dtype).smallest_normal, 0)
    spoiled = runs.over(np.logical_or, ~np.isfinite(values))
    open_ = np.isinf(drift) | (~spoiled & ~(squares + count * drift**2 < np.finfo(dtype).max))
    return np.where(spoiled, np.nan, value), np.where(open_, np.inf, np.where(spoiled, 0, error))


def _log_sum_exp(term: Estimate, runs: Runs, dtype: np.dtype) -> tuple[Any, Any]:
    values = _wide(term.value)
    top = runs.over(np.maximum, values)
    finite = np.isfinite(top)
    logged = np.log(runs.total(np.exp(values - np.where(finite, top, 0)[runs.owners])))
    share = loss(dtype, runs.total((values > -np.inf).astype(float))) + library_error((1 + logged).astype(dtype))
    carried = runs.over(np.maximum, term.error)
    return np.where(finite, top + logged, top), np.where(finite, carried + share, np.where(carried < np.inf, 0, np.inf))
