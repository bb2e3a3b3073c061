"""The check, the walk and the card of a program in chunks."""

from unittest import mock

import numpy as np
import pytest

import explorer
from explorer.notebook.evaluation import Settings, evaluate

dask = pytest.importorskip("dask")
pytest.importorskip("sparse")

import dask.array as da  # noqa: E402
from chunking import csr, in_chunks, same  # noqa: E402

from explorer.devices.dask import localising, merging, samples  # noqa: E402

DRAW = np.random.default_rng(0)
M, x = DRAW.random((200, 30)) * (DRAW.random((200, 30)) < 0.5), DRAW.random(30)
NAMES = {"A": in_chunks(M, (5, 10), csr), "D": in_chunks(M, (5, 10)), "x": in_chunks(x, 10), "z": in_chunks(M[:, 0], 5)}
SPMV = "device dask\ny(i) = A(i, j) * x(j)"


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def test_a_small_result_is_checked_whole():
    found = explorer.check("device dask\ny(i) = A(i(7:30), j) * x(j)", **NAMES)
    assert (found.ok, found.checked, found.total, found.notes) == (True, 23, 23, ())


@pytest.mark.parametrize(
    "source",
    [
        "y(i) = A(i, j) * x(j)",
        "y(i) = D(i(::-1), j) * x(j) + i",
        "y(i) = z(i + k - 1) * x(k(:3)); range i: 200; pad z",
        "y(i) = cumsum(i, z(i))",
        "z(i(1:)) += z(i(:-1)) / 2; sweep i",
        "z(i({3, 199, 100, 3})) += x(i(:4))",
    ],
)
def test_a_large_result_is_sampled_and_says_so(source):
    found = explorer.check(f"device dask\n{source}", **NAMES)
    assert found.ok and 0 < found.checked <= 15 and found.total == 200
    assert " was checked in 3 of its 4" in found.notes[-1]


def test_the_check_reads_only_what_its_samples_need():
    made = []
    A = NAMES["A"].map_blocks(lambda own, block_id: made.append(block_id) or own, meta=NAMES["A"]._meta)
    assert explorer.check(SPMV, A=A, x=x).ok and len(set(made)) == 9


def test_the_check_does_not_rest_on_how_the_statement_was_cut():
    with mock.patch.object(localising.Localiser, "_numbered", lambda self, expr, index: expr):
        assert "but NumPy gives" in explorer.check("device dask\ny(i) = z(i) + i", **NAMES).mismatch
    with mock.patch.object(merging.Fold, "merge", lambda self, *parts: parts[0]):
        assert not explorer.check(SPMV, **NAMES).ok


def test_what_would_need_too_much_is_sampled_more_thinly_or_gets_no_tick():
    with mock.patch.object(samples, "BUDGET", 1000):
        found = explorer.check("device dask\ny(i) = D(i, j) * x(j)", **NAMES)
        assert found.ok and 0 < found.checked < 15
        card = evaluate("device dask\ns = A(i, j)", NAMES, Settings(max_steps=0))
    assert card.ok is None and "not checked" in card.verdict() and "needs too much" in card.notes[0]


def test_operands_far_beyond_memory():
    X = da.ones((10**7, 10**5), chunks=(10**5, 10**5)).map_blocks(
        lambda own: own
    )  # Each chunk is a view of one number.
    card = evaluate("device dask\nY(i, j) = X(i(::200_000), j(:3)) + i", {"X": X}, Settings(max_steps=0))
    assert card.ok and "matches NumPy on 9 of 150 entries" in card.verdict()


def test_the_walk_takes_one_block():
    trace = explorer.trace("device dask\ny(i) = A(i(12:), j) * x(j)", **NAMES)
    reads = [event for event in trace.events if event.kind == "read" and event.tensor == "A"]
    assert [event.value for event in reads] == [value for value in M[12:15, :10].ravel() if value]
    same(trace.result, M[12:] @ x)


def test_the_card_has_the_grid_and_its_results_are_lazy():
    card = evaluate("device dask\ny(i) = A(i(12, 28), j(10:)) * x(j(10:))", NAMES, Settings())
    assert card.ok and card.opened == ("chunks",) and isinstance(card.results["y"], da.Array)
    assert "y: length 16, dense, lazy in 4 chunks" in card.text() and "A: 8 of 120 chunks read" in card.text()
    (stage,) = card.tabs[0].data(1)["stages"]
    assert [own["caption"] for own in stage["tensors"]] == [
        "reads 8 of 120 chunks, several to a cell",
        "reads 2 of 3 chunks",
        "writes 4 of 4 chunks",
    ]
    assert "image/png" in card.bundle(script=False)["text/html"]


def test_a_loop_says_which_turns_were_checked():
    card = evaluate("device dask\nfor t in range(9): x(i) = x(i) / sum(k, x(k)) + t", NAMES, Settings())
    assert card.ok and "checked turns 1 and 9 of 9" in card.verdict() and card.bundle()


def test_with_no_device_line_the_card_notes_what_was_read():
    card = evaluate("y(i) = A(i, j) * x(j)", NAMES | {"x": x}, Settings(max_steps=0))
    assert card.ok and card.notes == (
        "A is a Dask array, and was read into memory. To work on its chunks, add `device dask`.",
    )
