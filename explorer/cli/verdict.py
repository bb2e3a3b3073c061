"""A result and its check as plain lines."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from explorer.api.tensor import Tensor

_SHOWN = 120  # entries; a larger result is only described


def described(name: str, result: Any) -> str:
    if not (sp.issparse(result) or isinstance(result, Tensor) or np.ndim(result)):
        return f"{name} = {result} ({np.asarray(result).dtype})"
    storage = "dense" if isinstance(result, np.ndarray) else f"{result.format}, {result.nnz:,} stored"
    if isinstance(result, Tensor) and result.fill_value:
        storage += f", fill {result.fill_value!s}"
    line = f"{name}: {' x '.join(map(str, result.shape))}, {result.dtype}, {storage}"
    if not 0 < np.prod(result.shape, dtype=float) <= _SHOWN:
        return line
    return f"{line}\n{np.array2string(result.toarray() if sp.issparse(result) else np.asarray(result), 120)}"
