"""What the walk says, which line it lights, and which cells it draws."""

import numpy as np
import pytest
import scipy.sparse as sp
from running import walked

import explorer
from explorer.runtime.runner import load
from explorer.views import axes, figure, highlight, shelf, words
from explorer.views.scene import scene

A = sp.csr_array(np.array([[0, -1.0, 0, -2], [0, 0, 0, 0], [-3, 0, 0, 0], [0, 0, 4, 5]]))
NAMES = {
    "A": A,
    "B": abs(A),
    "b": explorer.Tensor(np.arange(24.0) % 5, "s"),
    "x": np.arange(1.0, 5),
    "W": sp.csr_array(np.eye(2, 70)),
    "w": np.arange(70.0),
}


def walk(source, names=NAMES, *arguments):
    return walked(load(source, names), names, *arguments)


def told(source, kind):
    return [step[-1] for step in scene(walk(source))["steps"] if step[0] == kind]


@pytest.mark.parametrize(
    "source, kind, text",
    [
        ("a(i) = b(i(2, 20, 3))", "start", "Loop over i, to compute a. The entries of a come in the order"),
        ("a(i) = b(i(2, 21, 4))", "stop", "b has coordinate 21 next, which lies outside the window, 2 to 20"),
        ("C(i, j) = A(i, j) + B(j, i)", "read", "Read B[2, 0] = 3, stored at position 0 in its copy B_by_i."),
        ("format A: csc, B: csc, C: csc\nC(i, j) = A(i, k) * B(k, j)", "write", "The column is complete"),
        ("y(i) = A(i, j) * B(j, k) * x(k)", "start", "The compiler adds sum_k"),
        ("y(i) = max(j, A(i, j))", "write", "Write y[0] = 0. Where A has no entry, 0 joins the maximum too"),
        ("y(i) = sum(j, exp(A(i, j)))", "write", "joins the sum too"),
        ("y(i) = sum(j, (W(i, j) - w(j)) * w(j))", "write", "Where W has no entry, the terms of the sum come from a"),
        ("C(i, j) = max(k, A(i, k) * B(k, j))", "write", "The terms that came gave -8, but some were absent"),
        ("format A: dcsr\nC(i, j) = 2 * A(i, j)\nschedule tile(i=2, j=2)", "stop", "outside the current tile"),
        ("y(j) = B(i, j) * x(i)\nschedule parallelize(i)", "start", "keep separate partial results"),
        ("y(j) = B(i, j) * x(i)\nschedule parallelize(i)", "write", "That counts the earlier chunks too"),
    ],
)
def test_a_sentence(source, kind, text):
    assert any(text in sentence for sentence in told(source, kind)), told(source, kind)


@pytest.mark.parametrize("source", ["y(i) = A(i, j) * x(j)\nschedule parallelize(i)", "y(j) = A(i, j) * x(i)"])
def test_a_plain_sum_has_no_partial_results_and_no_hidden_terms(source):
    text = " ".join(step[-1] for step in scene(walk(source))["steps"])
    assert "partial" not in text and "no entry" not in text


def test_only_the_look_ahead_is_told_as_one():
    recorded = walk("format A: dcsr\nC(i, j) = 2 * A(i, j)\nschedule tile(i=2, j=2)")
    code = recorded.execution.code.splitlines()
    last = max(number for number, line in enumerate(code, 1) if "j_in_A" in line)
    steps = scene(recorded)["steps"]
    seeks = {(step[-1].startswith("Look ahead"), step[2] <= last) for step in steps if step[0] == "seek"}
    assert seeks == {(True, True), (False, False)}


@pytest.mark.parametrize("format", ["csr", "dcsr", "coo"])
@pytest.mark.parametrize(
    "source", ["x(i) += A(i, j)", "x(j(1:)) -= A(2, j(1:))", "B(i, j) += A(i, j)", "y(i) = A(i(1:), j) * B(i(:-1), j)"]
)
def test_a_step_lights_the_line_that_does_it(source, format):
    recorded = walk(f"format A: {format}\n{source}")
    lines = ["".join(text for _, text in line) for line in highlight.tokens(recorded.execution.code, "c")]
    drawn = scene(recorded)
    for kind, stage, line, *_, touches, _ in (step for step in drawn["steps"] if step[6]):
        name, text = drawn["stages"][stage]["sites"][touches[0][0]]["name"], lines[line - 1]
        if kind == "enter":
            assert any(part in text for part in ("_pos[", "_crd", "_row = ")) and "break" not in text, text
        if kind in ("enter", "read", "write"):
            assert name in text and "restrict" not in text and "=" in text, text


def test_a_comment_of_several_lines_is_one_comment():
    recorded = walk("x(i) += A(i, j)")
    code, first = recorded.execution.code, recorded.stages[0].lines[0]
    lines = highlight.tokens(code, "c")
    assert ["".join(text for _, text in line) for line in lines] == code.splitlines()
    opening = max(k for k, line in enumerate(code.splitlines()[:first]) if line.startswith("/*"))
    comment = lines[opening : first - 1]
    assert len(comment) > 1 and {kind for line in comment for kind, _ in line} == {"comment"}


@pytest.mark.parametrize("window", [(2, 20, 3), (2, 4, 5), (18, 0, -4), (3, 9, 1), (9, 3, -1)])
def test_a_window_is_drawn_as_written(window):
    (stage,) = walk(f"a(i) = b(i{window})").stages
    reach, inside = axes.reach(stage.sites[0].axes[0], stage.extents, 24), range(*window[:2], np.sign(window[2]))
    assert (reach.low, reach.high) == (min(inside), max(inside))
    assert set(filter(reach.holds, range(24))) == set(range(*window))


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "dcsr"])
def test_a_folded_page_shows_the_entries_that_are_there(format):
    matrix = sp.random_array((60, 5000), density=0.003, rng=0).toarray().round(2)
    drawn = scene(walk(f"format A: {format}\ns = A(i, j)", {"A": sp.csr_array(matrix)}))
    tensor, folded = drawn["tensors"][0], int(format != "csc")
    for coords in [step[6][0][1] for step in drawn["steps"] if step[0] == "read"][::7]:
        lines, values = shelf.page_at(tensor, coords)
        page = matrix[np.ix_(*lines)]
        assert coords[folded] in lines[folded] and page.any(axis=1 - folded).all()
        assert {divmod(k, 10): float(text) for k, text in values.items()} == dict(sp.dok_array(page).items())
    assert figure.draw(drawn).png() != figure.draw(drawn, 20).png()


def test_the_notice_follows_the_steps_that_fit():
    recorded = walk("y(i) = A(i, j)", {"A": sp.eye_array(3000, format="csr")})
    for detail in (1, 0.05):
        drawn = scene(recorded, detail)
        gaps = [int(step[-1].split()[2].replace(",", "")) for step in drawn["steps"] if step[0] == "gap"]
        steps = sum(bool(step[6]) for step in drawn["steps"])
        assert f"shows {steps:,} of 9,000 steps, in 4 stretches" in drawn["notice"] and "--explore" in drawn["notice"]
        assert len(gaps) == 3 and (steps + sum(gaps) == 9000) == ("--max-steps" in drawn["notice"]) == (detail == 1)


@pytest.mark.parametrize(
    "value, room, text",
    [
        (1270.0, 4, "1270"),
        (1270.0, 3, "…"),
        (12700.0, 4, "13k"),
        (12345.0, 5, "12345"),
        (0.1234, 3, ".12"),
        (1e-7, 4, "1e-7"),
    ],
)
def test_a_number_keeps_two_digits_or_is_left_out(value, room, text):
    assert words.shortened(words.number(value, 4), room) == text
