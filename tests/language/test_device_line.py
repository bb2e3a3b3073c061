"""The `device` line, and `device` as an ordinary name."""

import numpy as np
import pytest
from refusals import assert_gives, refused

X = np.arange(3.0)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("device «gpu»\ny(i) = x(i)", ["Write device cuda"]),
        ("device «emulater»\ny(i) = x(i)", ["Write device emulator"]),
        ("device «tpu9000»\ny(i) = x(i)", ["cpu, cuda, emulator, dask"]),
        ("device cpu, «dask»\ny(i) = x(i)", ["one device"]),
        ("device cpu\ny(i) = x(i)\n«device cpu»", ["one device line"]),
        ("device«:» cpu\ny(i) = x(i)", ["device emulator"]),
    ],
)
def test_a_mistake_is_named(source, words):
    assert refused(source, x=X).says(*words)


def test_it_stands_anywhere_and_is_still_a_name():
    assert_gives("for t in range(2):\n    device(i) = 2 * device(i)\n    device cpu", 4 * X, device=X)
    assert_gives("device = 2\ny(i) = device * x(i)", 2 * X, x=X)
