"""A container's limits count, though psutil does not see them."""

import numpy as np
import pytest
import scipy.sparse as sp

import explorer
from explorer.storage import cgroups

GROUPS = {
    "0::/job/step": {
        "job/step/memory.max": "max",
        "job/memory.max": 900_000_000,
        "job/memory.current": 850_000_000,
        "job/memory.stat": "anon 800000000\ninactive_file 50000000",
    },
    "5:cpu:/\n4:memory:/docker/1f\n0::/": {
        "memory/memory.limit_in_bytes": 900_000_000,
        "memory/memory.usage_in_bytes": 850_000_000,
        "memory/memory.stat": "inactive_file 0\ntotal_inactive_file 50000000",
    },
}


def mounted(files, root, monkeypatch):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    monkeypatch.setattr(cgroups, "_ROOT", root)
    monkeypatch.setattr(cgroups, "_OWN", root / "own")


@pytest.fixture(params=GROUPS, ids=["version 2", "version 1"])
def container(request, tmp_path, monkeypatch):
    mounted({**GROUPS[request.param], "own": request.param}, tmp_path, monkeypatch)
    monkeypatch.setattr(cgroups, "_limits", cgroups._limits.__wrapped__)


def test_a_result_beyond_the_limit_is_refused(container):
    with pytest.raises(explorer.TensorError, match="needs 200 MB of memory, and 100 MB is free"):
        explorer.run("A(i,j) = x(i) * x(j)", x=np.ones(5000))
    assert explorer.run("A(i,j) = x(i) * x(j)", x=np.ones(3000)).shape == (3000, 3000)


def test_a_result_that_grows_past_the_limit_in_a_loop_is_refused(container):
    A = sp.random_array((30_000, 30_000), density=1e-3, format="csr", rng=0)
    with pytest.raises(explorer.TensorError, match=r"(?s)P has at least .* at turn 2"):
        explorer.run("for t in range(9):\n    P(i,j) = P(i,k) * A(k,j)", P=A[:3000], A=A)


@pytest.mark.parametrize(
    ("own", "files", "processors"),
    [
        ("0::/job/step", {"job/step/cpu.max": "max 100000", "job/cpu.max": "150000 100000"}, 1.5),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 0.5),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, np.inf),
    ],
)
def test_a_processor_quota_is_found(own, files, processors, tmp_path, monkeypatch):
    mounted({**files, "own": own}, tmp_path, monkeypatch)
    assert cgroups.processors.__wrapped__() == processors
