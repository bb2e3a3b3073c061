"""Traces, their sentences and pictures, and the bound on an output's size."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from PIL import Image
from running import walked

import explorer
from explorer.inspect.tuner import Trial
from explorer.runtime.runner import load
from explorer.storage.operands import as_operand
from explorer.views import excerpts
from explorer.views.scene import scene
from explorer.views.timing import tuning_bundle

rng = np.random.default_rng(0)
b = explorer.Tensor([0, 1.0, 0, 0, 0, 2, 0, 3, 0, 4, 0, 0, 5], "s")
c = explorer.Tensor([0, 0.0, 0, 6, 0, 7, 0, 0, 0, 0, 0, 0, 0], "s")


def sentences(source, **names):
    return [step[-1] for step in scene(walked(load(source, names), names))["steps"]]


def test_a_skip_explains_the_stride():
    told = sentences("a(i) = b(i(1, 10, 4))", b=b)
    assert "b has coordinate 7, but the stride from 1 by 4 visits 1, 5, 9: skipped." in told
    assert any(text.startswith("Read b[5] = 2, stored at position 1.") for text in told)


def test_a_merge_says_which_cursor_leads():
    assert "b is at i = 1 and c is at i = 3. A union takes the least, so b leads with i = 1." in sentences(
        "a(i) = b(i) + c(i)", b=b, c=c
    )
    told = sentences("a(i) = b(i) * c(i)", b=b, c=c)
    assert any("so c leads" in text for text in told) and "b and c meet at i = 5, so both take part." in told


@pytest.mark.parametrize("levels", ["sss", "dss:2,0,1", "ucq", "ssd:1,2,0", "duq", "dds"])
def test_excerpts_agree_with_the_dense_array(levels):
    dense = rng.integers(1, 9, (4, 5, 6)) * (rng.random((4, 5, 6)) < 0.3)
    tensor = as_operand("T", explorer.Tensor(dense, levels))
    for low in itertools.product((0, 3), (0, 4), (0, 2, 5)):
        offsets, values = excerpts.box(tensor, low, (3, 2, 3))
        found = np.zeros((3, 2, 3), int)
        found.flat[offsets] = values
        assert np.array_equal(found, np.pad(dense, (0, 3))[tuple(map(slice, low, np.add(low, (3, 2, 3))))])
    for coords in np.argwhere(dense).tolist():
        trail = excerpts.trail_to(tensor, coords)
        assert tensor.values[trail[-1]] == dense[tuple(coords)] and excerpts.coordinates(tensor, trail) == coords


def scattered(size, entries):
    return sp.csr_array((rng.random(entries), tuple(rng.integers(size, size=(2, entries)))), shape=(size, size))


@pytest.mark.parametrize(
    "source, names",
    [
        ("y(i) = A(i, j) * x(j)", lambda: {"A": scattered(2_000_000, 100_000), "x": rng.random(2_000_000)}),
        ("C(i, j) = A(i, k) * A(k, j) + A(j, i)", lambda: {"A": scattered(3000, 30_000)}),
        ("C(i, j) = X(i, j) * X(j, i)", lambda: {"X": rng.random((600, 600)) * 1j + rng.random((600, 600))}),
        ("\n".join(f"X{k + 1}(i, j) = X{k}(i, j) * 1.1" for k in range(8)), lambda: {"X0": rng.random((32, 32))}),
    ],
    ids=["spmv", "spgemm", "complex", "long"],
)
def test_an_output_is_bounded_whatever_the_data(source, names):
    bundle = explorer.trace(source, **names())._repr_mimebundle_()
    assert sum(len(text.encode()) for text in bundle.values()) <= 300_000
    assert "The result and the totals are whole." in bundle["text/html"]


def test_save_as_a_page_a_picture_and_an_animation(tmp_path):
    trace = explorer.trace("a(i) = b(i(1, 10, 4))", b=b)
    for suffix in ("html", "png", "GIF"):
        trace.save(tmp_path / f"walk.{suffix}")
    assert "://" not in (tmp_path / "walk.html").read_text(encoding="utf-8")
    with Image.open(tmp_path / "walk.png") as picture, Image.open(tmp_path / "walk.GIF") as animation:
        assert picture.width > 700 and animation.n_frames == len(trace.events) + 2
    with pytest.raises(explorer.TensorError, match="walk.pdf"):
        trace.save(tmp_path / "walk.pdf")


def test_every_kind_of_step_has_a_count():
    counts = explorer.trace("a(i) = b(i)", b=b).counts
    assert (counts["read"], counts["stop"], counts["merge"], counts["gather"]) == (5, 0, 0, 0)


def test_a_trace_follows_the_return_directive():
    first, total = explorer.trace("a(i) = 2 * x(i)\ns = a(i)\nreturn a, s", x=np.arange(3)).result
    assert first.tolist() == [0, 2, 4] and total == 6


def test_tracing_loads_no_drawing_library():
    script = (
        "import sys, explorer; explorer.trace('s = x(i)', x=[1.0]); print({'matplotlib', 'IPython'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    "data, levels, words",
    [
        (np.eye(3), "dcsr", "3 × 3, dcsr, 3 stored · float64 · 33.3% dense"),
        (np.ones((2, 3, 4), bool), "ddd:2,0,1", "2 × 3 × 4"),
        (np.zeros((0, 4)), "coo", "0 stored"),
        (np.ones((2,) * 6, complex), "csf", "64 stored"),
        (sp.coo_array(([1.0], ([5],)), shape=(10**12,)), "s", "against 8 TB"),
    ],
)
def test_a_tensor_displays_itself(data, levels, words):
    bundle = explorer.Tensor(data, levels)._repr_mimebundle_()
    assert words in bundle["text/plain"] and words in bundle["text/html"] and "image/png" in bundle["text/html"]


def test_a_baseline_that_was_stopped_gives_a_lower_bound():
    trials = [Trial("reorder(i, j)", 0.5, "untiled", stopped=True), Trial("tile(i=8)", 0.1)]
    text = tuning_bundle("y(i) = A(i,j)", trials)["text/plain"]
    assert "at least 5.0× as fast as the untiled nest" in text and "(untiled, stopped)" in text
