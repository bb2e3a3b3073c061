"""How the walk shows bounds, sweeps, scans, lookups, fills, statistics and the caller's functions."""

import itertools
import operator

import numpy as np
import pytest
import scipy.sparse as sp
from running import walked

import explorer
from explorer.runtime.runner import load
from explorer.views import figure, highlight, readings, sheet, sketch, tensor, windows
from explorer.views.card import Card
from explorer.views.scene import scene

M = np.array([[2.0, 0, 0, 7], [1, 1, 0, 0], [0, 3, 2, 5], [4, 0, 6, 1]])
NAMES = {
    "A": sp.csr_array(M),
    "X": M,
    "P": np.ones((3, 3), int),
    "x": np.array([3.0, 1, 4, 2]),
    "h": np.zeros(3),
    "g": np.arange(3000.0),
    "label": np.array([2, 0, 2, -1]),
    "twice": lambda v: 2 * v,
}
SOLVE = "z(i) = (x(i) - sum(j, A(i, j) * z(j) * (j < i))) / A(i, i); sweep i"
MIRROR = "P(i, j) = P(i, j) + P(i, 2 - j); sweep i"


def walk(source, *arguments):
    return walked(load(source, NAMES), NAMES, *arguments)


def told(source, *arguments):
    return [step[-1] for step in scene(walk(source, *arguments))["steps"]]


@pytest.mark.broad
@pytest.mark.parametrize(
    "source, text",
    [
        ("y(i) = (abs(i - j) <= 1) * X(i, j)", "With i = 2, the bound abs(i - j) <= 1 allows j = 1 to 3."),
        ("y(i) = (j < i) * A(i, j)", "With i = 0, the bound j < i allows no value of j."),
        ("y(i) = (j <= i) * A(i, j)", "A has column 3 next, which lies outside the bound j <= i: the loop stops."),
        ("y(i) = ((j <= i) & (j > i - 2)) * X(i, j)", "the bounds j <= i and j > i - 2 allow j = 2 to 3."),
        ("y(c) = (label(i) == c) * x(i); range c: 3", "With label(i) = 2, the bound label(i) == c allows c = 2."),
        ("y(i) = max(j, X(i, j) * (j <= i))", "Where j <= i is false, 0 joins the maximum too"),
        (SOLVE, "Read z[1] = -0.5, which the sweep wrote at i = 1."),
        ("x(i) = A(i, j) * x(j); sweep i", "Read x[3] = 2, still its starting value."),
        ("x(i(:-1)) += x(i(1:)); sweep reversed(i)", "The sweep takes i downwards"),
        ("x(i(:-1)) += x(i(1:)); sweep reversed(i)", "Read x[2] = 6, which the sweep wrote at i = 2."),
        ("P(i(1:), j(1:)) = P(i(:-1), j(1:)) + P(i(1:), j(:-1)); sweep i, j", "= 3, which the sweep wrote at i = 0, j"),
        (MIRROR, "Hold P[1, 0] = 2 until the step i = 1 is whole."),
        (MIRROR, "Read P[1, 0] = 1, still its starting value. Its new value is held until the step is whole."),
        ("y(i) = cumsum(i, x(i))", "Write y[2] = 8, the running sum along i. It goes on from y[1] = 4."),
        ("format C: csr; C(i, j) = cummax(j, A(i, j))", "lies further than the scan has come"),
        ("y(i) = x(label(i))", "Read x[3] = 2. Coordinate 3 is the one that label(i) picks at i = 3."),
        ("h(label(i)) += x(i)", "it is now 7. Coordinate 2 is the one that label(i) picks at i = 2. The term at i = 0"),
        ("fill A: inf; Q(i, j) = min(k, A(i, k) + A(k, j))", "An absent entry of A or Q counts as inf."),
        ("fill A: 9; y(i) = max(j, A(i, j))", "An absent entry of A counts as 9."),
        ("fill A: inf; Q(i, j) = max(k, minimum(A(i, k), A(k, j)))", "Where the entries of A give no term, inf joins"),
        ("y(i) = var(j, A(i, j))", "A variance takes the mean first"),
        ("y(i) = logsumexp(j, A(i, j))", "A logsumexp finds the maximum first"),
        ("Y(i, j) = twice(A(i, j))", "Here twice is your own function"),
    ],
)
def test_a_sentence(source, text):
    assert any(text in sentence for sentence in told(source)), told(source)


@pytest.mark.parametrize("symbol, test", [("<", operator.lt), (">=", operator.ge), ("==", operator.eq)])
@pytest.mark.parametrize("step, shift", [(1, 0), (2, -3), (-2, 3), (3, 1)])
def test_a_window_and_its_band_hold_just_what_the_comparison_allows(symbol, test, step, shift):
    recorded = walk(f"y(i) = sum(j, ({step} * j + {shift} {symbol} i) * X(i, j(::-1)))")
    (stage,) = recorded.stages
    moving, (edge,) = windows.Windows(stage), windows.band(stage, stage.sites[0])
    found = {event.indices["i"]: moving.at(event)["j"] for event in recorded.events}
    for i, j in itertools.product(range(4), range(4)):
        inside = i in found and found[i].low <= j <= found[i].high
        assert inside == edge.holds((i, 3 - j)) == test(step * j + shift, i)


def test_after_a_gap_a_sweep_claims_no_starting_value():
    sentences = told("g(i(1:)) = g(i(:-1)) + 1; sweep i", 400)
    gap = next(at for at, text in enumerate(sentences) if text.startswith("Jump"))
    assert sentences[gap + 1].endswith(", as the sweep has left it so far.") and "wrote" in sentences[gap + 3]
    assert not any("starting value" in text for text in sentences[gap:])


def test_a_chunk_of_a_scan_does_not_pass_for_the_whole():
    sentences = told("y(i) = cumsum(i, x(i)); schedule parallelize(i)")
    (last,) = (text for text in sentences if text.startswith("Write y[3]"))
    assert "within this chunk" in last and "joins it afterwards" in last and "y[2]" not in last


@pytest.mark.parametrize(
    "source, text, site, coords",
    [
        (SOLVE, "Read z[1]", "z(i)", (1,)),
        ("y(i) = cumsum(i, x(i))", "Write y[2]", "y(i)", (1,)),
        ("y(i) = x(label(label(i)))", "Read x[3]", "label(label(i))", (3,)),
    ],
)
def test_a_step_is_tied_to_the_cell_that_it_draws_on(source, text, site, coords):
    drawn = scene(walk(source))
    (stage,), at = drawn["stages"], next(k for k, step in enumerate(drawn["steps"]) if step[-1].startswith(text))
    assert [(stage["sites"][number]["text"], own) for number, own in stage["ties"][at]] == [(site, coords)]


def test_a_lookup_may_reach_its_whole_mode():
    (axis,) = scene(walk("y(i) = g(label(i))"))["stages"][0]["sites"][0]["axes"]
    assert (axis["low"], axis["high"], axis["whole"], axis["plain"]) == (0, 2999, True, False)


@pytest.fixture
def texts(monkeypatch):
    """All that pictures write."""
    found = []
    monkeypatch.setattr(sheet.Sheet, "text", lambda self, x, y, text, *rest, **more: found.append(text))
    return found


def test_a_picture_shows_a_sweeps_target_as_it_stands(texts):
    drawn = scene(walk("x(i(1:)) = 100 * x(i(:-1)); sweep i"))
    figure.draw(drawn, 2)
    assert texts.count("300") == 2 and "30000" not in texts


def test_a_sketch_shows_what_a_sweep_read_and_not_the_old_values():
    read, _ = sketch.grids(walk("x(i(1:)) = 10 * x(i(:-1)); sweep i"), 0)
    assert [text.strip() for text, used in read.lines[1] if used] == ["[3]", "[30]", "[300]"]


def test_pictures_show_the_fill_in_each_absent_cell(texts):
    figure.draw(scene(walk("fill A: -inf; y(i) = max(j, A(i, j))")))
    assert texts.count("-inf") == (M == 0).sum()
    tensor.bundle(walk("fill A: inf; Q(i, j) = A(i, j)").stages[0].result)
    assert texts.count("inf") == (M == 0).sum()


def test_the_frames_of_a_walk_have_one_height():
    drawn = scene(walk(SOLVE))
    assert len({figure.draw(drawn, at).height for at in range(0, len(drawn["steps"]), 9)}) == 1


def test_a_reading_has_its_sweep_and_its_fills():
    names = {"D": explorer.Tensor(M, "csr", fill_value=np.inf), "d": np.zeros(4)}
    recorded = walked(load("d(i) = min(j, D(i, j) + d(j)); sweep reversed(i)", names), names)
    (text,) = Card(recorded.execution).readings()
    pieces = readings.pieces(0, recorded.execution.outcomes[0])
    assert text.endswith("; sweep reversed(i); fill D: inf") and "".join(piece[0] for piece in pieces) == text
    assert [part for part, _, kind in pieces if kind] == ["min", "sweep", "reversed", "fill"]


def test_only_known_words_are_highlighted():
    marked = highlight.notation(" * cummax(j, erf(twice(fill + sweep(other(", ["twice"])
    assert [text for kind, text in marked if kind] == ["cummax", "erf", "twice"]
