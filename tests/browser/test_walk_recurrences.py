"""The stepper on bounds, sweeps, scans, lookups and fills."""

import re

import numpy as np
import pytest
import scipy.sparse as sp
from running import walked

from explorer.runtime.runner import load
from explorer.views import markup
from explorer.views.card import Card, html
from explorer.views.scene import scene

M = np.array([[2.0, 0, 0, 7], [1, 1, 0, 0], [0, 3, 2, 5], [4, 0, 6, 1]])
NAMES = {
    "A": sp.csr_array(M),
    "G": sp.random_array((300, 300), density=0.05, format="csr", rng=0),
    "P": np.ones((3, 3), int),
    "T": np.ones((3, 4, 4)),
    "x": np.array([3.0, 1, 4, 2]),
    "g": np.arange(3000.0),
    "label": np.array([2, 0, 2, -1]),
}
EVERY_STEP = """card => {
  const slider = card.querySelector(".track input"), told = [];
  for (let at = 0; at <= slider.max; at += Math.ceil(slider.max / 40)) {
    slider.value = at;
    slider.dispatchEvent(new Event("input"));
    told.push([".story", ".loops", ".ties"].map((part) => card.querySelector(part).innerHTML));
    if (card.scrollWidth > card.clientWidth) throw new Error(`step ${at} is too wide`);
  }
  return told.join();
}"""


class Shown:
    def __init__(self, page, walk):
        self.page, self.sentences = page, [step[-1] for step in scene(walk)["steps"]]

    def go(self, text):
        """To the first step that says this."""
        at = next(k for k, sentence in enumerate(self.sentences) if text in sentence)
        self.page.locator(".track input").evaluate(
            "(slider, at) => { slider.value = at; slider.dispatchEvent(new Event('input')); }", at
        )

    def cell(self, panel, row=0, column=0, then=()):
        """What the walk says of a cell of the current page."""
        self.page.locator(".panel canvas").nth(panel).evaluate(
            """(canvas, keys) => {
              canvas.dispatchEvent(new Event("blur"));
              for (const key of keys) canvas.dispatchEvent(new KeyboardEvent("keydown", { key }));
            }""",
            ["ArrowRight", *["ArrowDown"] * row, *["ArrowRight"] * column, *then],
        )
        return self.page.locator(".sentence").text_content()


@pytest.fixture
def show(visit, tmp_path):
    def open_walk(source, *arguments):
        walk = walked(load(source, NAMES), NAMES, *arguments)
        card = html([Card(walk.execution, walk)], still=False)
        (tmp_path / "walk.html").write_text(markup.render("page.html", title="", card=card), encoding="utf-8")
        page = visit((tmp_path / "walk.html").as_uri())
        page.locator(".panel").first.wait_for()
        return Shown(page, walk)

    return open_walk


def test_a_window_moves_along_its_band(show):
    shown = show("y(i) = (abs(i - j) <= 1) * A(i, j)")
    assert shown.cell(0, 0, 3).startswith("A[0, 3] = 7, outside the bound")
    assert shown.cell(0, 2, 3) == "A[2, 3] = 5, read."
    for read, values, left in (("Read A[0, 0]", "0 to 1", "0%"), ("Read A[3, 2]", "2 to 3", "50%")):
        shown.go(read)
        assert shown.page.locator(".loops").text_content().endswith(f"allows j = {values}.")
        assert shown.page.locator(".ruler .now").evaluate("bar => bar.style.marginLeft") == left


def test_a_sweep_reads_what_it_has_just_written(show):
    shown = show("x(i(1:)) = 10 * x(i(:-1)); sweep i")
    shown.go("Read x[0]")
    assert shown.cell(0, column=1) == "x[1] = 1." and not shown.page.locator(".ties path").count()
    shown.go("Read x[1]")
    assert shown.cell(0, column=1) == "x[1] = 30, its new value, read."
    assert shown.cell(0, column=2) == "x[2] = 4."
    tail, tip = shown.page.locator(".ties .halo").evaluate(
        """path => [0, path.getTotalLength()]
           .map((at) => path.getPointAtLength(at).matrixTransform(path.getScreenCTM()))
           .map(({ x, y }) => path.getRootNode().elementFromPoint(x, y).getAttribute("aria-label"))"""
    )
    assert tail.startswith("x(i(1:))") and tip.startswith("x(i(:-1))")


def test_after_a_gap_a_sweep_shows_no_stale_value(show):
    shown = show("g(i(1:)) = g(i(:-1)) + 2; sweep i", 400)
    shown.go("as the sweep has left it")
    at = int(re.search(r"\d+", shown.page.locator(".sentence").text_content())[0])
    assert shown.cell(0, column=at % 20) == f"g[{at}] = {2 * at}, read."
    assert shown.cell(0, column=at % 20 - 1) == f"g[{at - 1}] is not held in this view."


def test_a_step_that_is_held_stays_unseen(show):
    shown = show("P(i, j) = P(i, j) + P(i, 2 - j); sweep i")
    shown.go("Hold P[1, 1]")
    assert shown.page.locator(".badge").text_content() == "hold"
    assert shown.cell(2, 1, 0) == "P[1, 0] = 2, held until the step is whole."
    assert shown.cell(0, 1, 0) == "P[1, 0] = 1, read."
    assert shown.cell(0, 0, 0) == "P[0, 0] = 2, its new value."


def test_an_entry_of_a_scan_comes_from_the_one_before(show):
    shown = show("C(i, j) = cumsum(j, A(i, j))")
    assert shown.cell(1, 2, 2, ["Enter"]) == "C[2, 2] = 5 comes from the scan up to C[2, 1] and A[2, 2] = 2."
    assert shown.cell(1, 0, 0, ["Enter"]) == "C[0, 0] = 2 comes from A[0, 0] = 2."


def test_a_scatter_lists_every_term_that_lands(show):
    told = show("P(0, label(i)) += label(i)").cell(-1, 0, 2, ["Enter"])
    assert all(f"label[{i}]" in told for i in (0, 2, 3)) and "label[1]" not in told


def test_an_absent_entry_counts_as_its_fill(show):
    shown = show("fill A: inf; Q(i, j) = min(k, A(i, k) + A(k, j))")
    assert shown.cell(0, 0, 1) == "A[0, 1] is absent, and counts as inf."
    assert shown.cell(2, 1, 2) == "Q[1, 2] is absent, and counts as inf."
    assert shown.page.locator(".legend").text_content().count("absent") == 1
    assert shown.page.locator(".reading .keyword").all_text_contents() == ["fill"]


@pytest.mark.parametrize(
    "source",
    [
        "y(i) = (abs(i - j) <= 20) * G(i, j) * g(j(:300))",
        "C(i, j) = (j <= i) * A(i, k) * A(k, j)",
        "S(b, i, j) = cumsum(i, cumsum(j, T(b, i, j) * (j <= i)))",
        "T(b(1:), i, j) = T(b(:-1), j, i) * (i < j); sweep b",
        "Y(t, d) = A(label(label(t)), d)",
        "A(label(i), label(j)) += x(i) * x(j)",
        "y(i) = cumsum(i, g(i)); schedule parallelize(i)",
    ],
)
def test_a_walk_plays_through(show, source):
    told = show(source).page.locator(".card").evaluate(EVERY_STEP)
    assert told and not re.search("undefined|NaN|null", told)
