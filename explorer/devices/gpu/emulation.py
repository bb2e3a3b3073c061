"""A GPU made of NumPy and the host's C compiler. It builds the very text that NVRTC would get."""

import functools
import os
import re
import threading
from collections.abc import Sequence
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from explorer.devices.gpu.machine import Array, Machine
from explorer.errors import TensorError
from explorer.runtime.build import cache
from explorer.runtime.build.cache import ffi
from explorer.runtime.build.routines import pointer
from explorer.storage import memory

_RESTING, _SHUFFLE, _BARRIER, RACE, SPENT = range(1, 6)  # as in scheduler.c
_STACK = 1 << 16  # bytes for each lane
_KERNEL = re.compile(r"__global__ void(?: __launch_bounds__\(\w+\))?\s+(\w+)\((.*?)\) \{", re.S)
_DTYPES = {"float": "float32", "double": "float64", "int": "int32"}

_stacks: dict[int, np.ndarray] = {}  # by the threads of a block; their pages are slow to touch for the first time
_locks = [threading.Lock()]  # The scheduler keeps its lanes in static memory.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _locks.append(threading.Lock()))


class Divergence(TensorError):
    """Some lanes never reach a shuffle or a barrier. On a GPU that would hang, or give anything."""


class Outcome(NamedTuple):
    kind: int
    where: int  # a line, or a site
    block: int
    thread: int


def _file(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


@functools.cache
def _scheduler() -> tuple[Any, Any]:
    library = cache.library(_file("lanes.h") + _file("scheduler.c"))
    return library.function("start"), library.function("resume")


@functools.lru_cache(256)
def _built(text: str) -> dict[str, tuple[Any, list[tuple[str, bool]]]]:
    """Each kernel's entry, and for each parameter its type and whether it is an array."""
    kernels, entries = {}, ""
    for name, head in _KERNEL.findall(re.sub(r"/\*.*?\*/", "", text, flags=re.S)):
        listed = [own.split() for own in head.replace("const ", "").split(",") if own != "void"]
        kernels[name] = parameters = [(own[0], own[1].startswith("*")) for own in listed]
        passed = (f"{'' if array else f'*({type} *)'}given[{k}]" for k, (type, array) in enumerate(parameters))
        entries += (
            f"int64_t entry_{name}(const int64_t *emulator, void **given, int64_t begin, int64_t end) {{\n"
            f"  emulator_t = (struct emulator *)emulator;\n  {name}({', '.join(passed)});\n  return 0;\n}}\n"
        )
    library = cache.library(_file("lanes.h") + _file("prelude.h") + text + entries)
    return {name: (library.function(f"entry_{name}"), parameters) for name, parameters in kernels.items()}


def emulated(
    text: str, name: str, blocks: int, threads: int, arguments: Sequence[Any], trace: Sequence[Any] = (0, 1)
) -> Outcome:
    """`trace` has the steps to keep of a warp, the accesses to allow, and the arrays that scheduler.c fills."""
    assert 0 < blocks < 2**31 and 0 < threads <= 1024, "a GPU would refuse this launch"
    (entry, parameters), (start, resume) = _built(text)[name], _scheduler()
    for given, (type, is_array) in zip(arguments, parameters, strict=True):  # CuPy would pass any bytes unasked.
        assert given.dtype == _DTYPES.get(type, type.removesuffix("_t")), f"{name} takes {type}, not {given.dtype}"
        assert isinstance(given, np.ndarray if is_array else np.generic), f"{name} takes {type}{' *' * is_array}"
    held, report = [np.asarray(given) for given in arguments], np.zeros(3, np.int64)
    passed = ffi.new("void *[]", [*map(pointer, held), ffi.NULL])
    with _locks[-1]:
        stacks = _stacks.pop(threads, None)
        stacks = np.empty((threads + 1) * _STACK, np.uint8) if stacks is None else stacks
        buffers = [ffi.cast("void *", entry), passed, *map(pointer, [report, stacks, *trace[2:]])]
        kind = start([blocks, threads, _STACK, *trace[:2]], buffers + [ffi.NULL] * (10 - len(buffers)), 0, 0)
        while kind == _RESTING:  # Ctrl-C lands here, and the lanes are simply left where they stand.
            kind = resume(ffi.NULL, ffi.NULL, 0, 0)
        if not kind and len(_stacks) < 4:  # A sanitizer would take the frames of lanes that were left for live ones.
            _stacks[threads] = stacks
    outcome = Outcome(kind, *report.tolist())
    if outcome.kind in (_SHUFFLE, _BARRIER):
        what, others = ("shuffle", "lanes of its mask") if outcome.kind == _SHUFFLE else ("barrier", "threads")
        raise Divergence(
            f"Thread {outcome.thread} of block {outcome.block} waits at the {what} on line {outcome.where} of {name},"
            f" which some {others} never reach.",
            fix="If Tensor Explorer wrote this kernel, that is a bug in it. Try another schedule.",
        )
    return outcome


class Emulator(Machine):
    name, xp = "emulator", np

    def upload(self, array: np.ndarray) -> Array:
        return array.copy("K")

    def download(self, array: Array) -> np.ndarray:
        return array

    def free(self) -> float:
        return memory.free()

    def launch(self, text: str, name: str, blocks: int, threads: int, arguments: Sequence[Any]) -> None:
        emulated(text, name, blocks, threads, arguments)
