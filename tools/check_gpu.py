"""Everything that needs a GPU: `python tools/check_gpu.py [more pytest files ...]`.

It takes the extras `cuda` and `test`, NVIDIA's compute-sanitizer on the PATH, and PyTorch for the benchmark's second
rival. Every step runs, whatever became of those before it, and one that cannot run counts as failed.
"""

import argparse
import ctypes
import itertools
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import explorer

ROOT = Path(__file__).resolve().parent.parent
TESTS = [f"tests/devices/test_{name}.py" for name in ("cuda_random", "cuda_mappings", "cupy_operands")]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
_UNSIGNED = {1: 0, 2: 1, 4: 2, 8: 4}  # CUtensorMapDataType, by the bytes of an element
Encode = Callable[[int, int, tuple[int, int], int, tuple[int, int]], bool]


def ran(*command: str, **environment: str) -> bool:
    environment = {**os.environ, "DEVICE": "cuda", **environment}
    return subprocess.run(command, cwd=ROOT, env=environment).returncode == 0


def sanitized(tool: str, tests: list[str]) -> bool:
    """Without CuPy's pool each array is an allocation of its own, so a read past its end shows."""
    if not (program := shutil.which("compute-sanitizer")):
        print("compute-sanitizer is not on the PATH. It comes with the CUDA toolkit.")
        return False
    script = "import cupy, pytest, sys; cupy.cuda.set_allocator(None); sys.exit(pytest.main(sys.argv[1:]))"
    options = "-q", "-m", "", "--timeout=0", "-k", "not nvrtc and not too_large"
    return ran(program, "--tool", tool, "--error-exitcode", "9", sys.executable, "-c", script, *options, *tests)


def surfaces() -> Iterator[tuple[np.ndarray, int, tuple[int, int]]]:
    """Views with contiguous rows that do not overlap, each with its offset in bytes and a tile."""
    tiles = (8, 16), (1, 4), (3, 6), (256, 16), (257, 32), (16, 512), (64, 64)
    for dtype, pitch, left, step, tile in itertools.product(
        "BHfd", (16, 18, 20, 64, 1000), (0, 1, 4), (1, 2, 3), tiles
    ):
        owner = np.zeros((300, pitch), dtype)
        yield owner[::step, left:], left * owner.itemsize, tile


def disagreements(encode: Encode) -> tuple[int, list[str]]:
    """How many plans were tried, and those on which the driver differs."""
    found, tried = [], 0
    for view, offset, tile in surfaces():
        plan, tried = explorer.block_plan(view, tile, "tma"), tried + 1
        if plan.ok != encode(view.itemsize, offset, view.shape, view.strides[0], plan.block):
            failed = "; ".join(rule.text for rule in plan.requirements if not rule.holds)
            found.append(f"{view.dtype} {view.shape}, offset {offset}, block {plan.block}: {failed or 'passes here'}")
    return tried, found


def tma() -> bool:
    import cupy

    if int(cupy.cuda.Device().compute_capability) < 90:
        print("This GPU has no tensor memory accelerator, which came with compute capability 9.0.")
        return False
    memory, room = cupy.zeros(1 << 23, cupy.uint8), ctypes.create_string_buffer(256)
    function = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1").cuTensorMapEncodeTiled
    address, number = ctypes.c_void_p, ctypes.c_int
    function.argtypes = [address, number, ctypes.c_uint32, *[address] * 5, *[number] * 4]
    descriptor = -(-ctypes.addressof(room) // 128) * 128

    def encode(size: int, offset: int, shape: tuple[int, int], pitch: int, block: tuple[int, int]) -> bool:
        extents, strides = (ctypes.c_uint64 * 2)(*shape[::-1]), (ctypes.c_uint64 * 1)(pitch)
        box, steps = (ctypes.c_uint32 * 2)(*block[::-1]), (ctypes.c_uint32 * 2)(1, 1)
        return not function(
            descriptor, _UNSIGNED[size], 2, memory.data.ptr + offset, extents, strides, box, steps, 0, 0, 0, 0
        )

    tried, found = disagreements(encode)
    print(f"cuTensorMapEncodeTiled differs on {len(found)} of {tried:,} plans.", *found[:40], sep="\n")
    return not found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="more pytest files to run with DEVICE=cuda")
    files = [str(path.resolve()) for path in parser.parse_args().files]
    try:
        explorer.run("device cuda; y(i) = x(i)", x=np.ones(1))
    except explorer.TensorError as error:
        sys.exit(str(error))
    steps: dict[str, Callable[[], bool]] = {
        "the tests": lambda: ran(*PYTEST, "-m", "", *TESTS),
        **({"the files given": lambda: ran(*PYTEST, *files)} if files else {}),
        "the random tests under memcheck": lambda: sanitized("memcheck", TESTS[:2]),
        "the mappings under racecheck": lambda: sanitized("racecheck", TESTS[1:2]),
        "the mappings under synccheck": lambda: sanitized("synccheck", TESTS[1:2]),
        "the benchmark": lambda: ran(sys.executable, "-m", "benchmarks.gpu"),
        "the tma verdicts": tma,
    }
    passed = {}
    for name, step in steps.items():
        print(f"\n== {name}", flush=True)
        passed[name] = step()
    print("", *(f"{'passed' if ok else 'FAILED'}  {name}" for name, ok in passed.items()), sep="\n")
    sys.exit(not all(passed.values()))


if __name__ == "__main__":
    main()
