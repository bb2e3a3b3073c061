"""Compile index notation to C, check it against NumPy, and watch it run."""

from typing import Any as _Any

from explorer.api.blocks import block_plan
from explorer.api.check import Check, check
from explorer.api.einsum import einsum, tensordot, transpose
from explorer.api.files import read, write
from explorer.api.kernel import Kernel, compile, run
from explorer.api.profile import Profile, profile
from explorer.api.tensor import Tensor
from explorer.api.trace import Trace, trace
from explorer.api.tune import Tuning, tune
from explorer.api.unravel import unravel_index
from explorer.errors import TensorError

__all__ = [
    "Check",
    "Kernel",
    "Profile",
    "Tensor",
    "TensorError",
    "Trace",
    "Tuning",
    "block_plan",
    "check",
    "compile",
    "einsum",
    "explore",
    "profile",
    "read",
    "run",
    "tensordot",
    "trace",
    "transpose",
    "tune",
    "unravel_index",
    "write",
]


def __getattr__(name: str) -> _Any:
    if name == "explore":  # ipywidgets loads on first use
        from explorer.notebook.explore import explore

        return explore
    raise AttributeError(f"module 'explorer' has no attribute {name!r}")


def load_ipython_extension(shell: _Any) -> None:
    from explorer.notebook.magic import register

    register(shell)
