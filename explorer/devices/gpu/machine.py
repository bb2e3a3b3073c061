"""What the launch code asks of a GPU: arrays, copies and launches."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.compiler.cuda.lowering import Kernel
from explorer.compiler.cuda.printer import printed
from explorer.storage import memory

Array = Any  # on the device


class Module:
    """Kernels that are compiled together."""

    def __init__(self, kernels: Sequence[Kernel]) -> None:
        self.kernels, self.source = tuple(kernels), printed(kernels)


class Machine(ABC):
    """`xp` is CuPy or NumPy, so the launch code keeps to what both have, and never mixes in a host array."""

    name: str
    xp: Any

    @abstractmethod
    def upload(self, array: np.ndarray) -> Array:
        """A copy without gaps, whose modes lie in the same order."""

    @abstractmethod
    def download(self, array: Array) -> np.ndarray:
        """It waits for the kernels that write it."""

    def mirror(self, array: Array) -> np.ndarray:
        """A copy on the host with the very same strides."""
        copy = self.download(array)
        if copy.strides == array.strides or not array.size:
            return copy
        reach = [(size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)]
        before = -sum(min(own, 0) for own in reach)
        span = np.empty(sum(map(abs, reach)) + array.itemsize, np.uint8)
        found = np.ndarray(array.shape, array.dtype, span, before, array.strides)
        found[...] = copy
        return found

    @abstractmethod
    def free(self) -> float:
        """Bytes."""

    @abstractmethod
    def launch(self, text: str, name: str, blocks: int, threads: int, arguments: Sequence[Any]) -> None:
        """Each argument is an array, or a NumPy scalar of its parameter's very type."""

    def run(self, module: Module, number: int, blocks: int, arguments: Sequence[Any]) -> None:
        source = module.source
        self.launch(source.text, source.kernels[number].name, blocks, module.kernels[number].threads, arguments)

    def wait(self) -> None:  # noqa: B027
        """Until all that was launched has ended."""

    def require(self, size: float, what: str) -> None:
        if size >= memory.ALWAYS_FITS and size >= self.free():
            raise self.shortage(size, what)

    def shortage(self, size: float, what: str) -> memory.Shortage:
        needed, free = memory.in_units(size), memory.in_units(self.free())
        fix = "Use a sparse format such as dcsr or csf, or a smaller window."
        return memory.Shortage(f"{what} needs {needed} of the {self.name}'s memory, and {free} is free.", fix=fix)

    def dense(self, shape: Sequence[int], dtype: np.dtype, modes: Sequence[int], start: Any = None) -> Array:
        """Its memory ends on a whole word, which is the least that an atomic swaps."""
        self.require(
            math.prod(max(size, 1) for size in shape) * dtype.itemsize, f"A dense array of shape {tuple(shape)}"
        )
        count = math.prod(shape)
        flat = self.xp.empty(count + -count % max(4 // dtype.itemsize, 1), dtype)
        if start is not None:
            flat.fill(dtype.type(start))
        stored = flat[:count].reshape(tuple(shape[mode] for mode in modes))
        return stored.transpose(tuple(sorted(range(len(modes)), key=modes.__getitem__))) if len(modes) > 1 else stored
