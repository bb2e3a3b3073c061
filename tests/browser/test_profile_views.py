"""The profile's tab, and the cache model in the stepper."""

import re
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from running import walked

from explorer.inspect.profile.records import Advice, Counts, Limit, Rejected, Report, Roofline, Step
from explorer.inspect.records import CacheShape
from explorer.runtime.runner import load
from explorer.views import cache, markup
from explorer.views.card import Card, html
from explorer.views.tabs import profile

SOURCE = "y(i) = x(i)  # </script><b>bold</b>"
REPORT = Report(
    SOURCE,
    0.01,
    (
        Step("x is <i>copied</i>", 0.0075, 800, "conversion"),
        Step("y(i) = x(i)", 0.0025, 0, "nest", 1, Counts(9, 3, 0, 1, 0, 9, 0, 9, ()), (0.7, 0.3), _tensor="y"),
    ),
    Limit("a copy", "Copying takes long."),
    Roofline(1, 1e9, 1e10, 6e10, 3e10, 2e10),
    (Advice("Use `z`.", SOURCE.replace("x", "z"), "z = x", 3.19),),
    (Rejected("Another.", "slower"),),
    0,
    (),
    False,
)
NAMES = {"x": np.ones(4), "X": np.ones((12, 12)), "A": sp.csr_array(np.tri(12))}


@pytest.fixture
def show(visit, tmp_path):
    def open_page(card, **options):
        (tmp_path / "page.html").write_text(markup.render("page.html", title="", card=card), encoding="utf-8")
        return visit((tmp_path / "page.html").as_uri(), **options)

    return open_page


def card_of(source, shape=None, tabs=()):
    walk = replace(walked(load(source, NAMES), NAMES), cache=shape)
    return Card(walk.execution, walk, tabs=tabs)


@pytest.mark.parametrize("alone", [False, True])
def test_the_tab_is_to_scale_and_copies_its_cell(show, alone):
    card = profile.bundle(REPORT)["text/html"] if alone else html([card_of(SOURCE, tabs=(profile.tab(REPORT),))])
    page = show(card)
    first, second = (page.locator(".pf-whole span").nth(at).bounding_box()["width"] for at in range(2))
    assert first / second == pytest.approx(3, rel=0.02) and page.locator(".pf circle").count() == 1
    assert "<i>copied</i>" in page.locator(".pf-steps").text_content() and "3.1×" in page.locator(".pf").text_content()
    page.evaluate("void (navigator.clipboard.writeText = async (text) => (window.copied = text))")
    page.get_by_role("button", name="Copy the better cell").click()
    assert page.evaluate("copied") == f"%%tensor\n{REPORT.advice[0].source}"
    assert page.locator(".pf mark").all_text_contents() == ["z"]


def test_without_scripts_there_is_a_picture(show):
    page = show(profile.bundle(REPORT)["text/html"], java_script_enabled=False)
    assert page.locator("img").bounding_box()["height"] > 200 and "z = x" in page.locator("pre").text_content()


def misses(page, side):
    rows = page.locator(".scores").nth(side).locator("p")
    return {row.get_attribute("data-name"): int(re.search(r"(\d+) miss", row.text_content())[1]) for row in rows.all()}


def test_two_cards_share_one_cache_which_counts_as_python_does(show):
    cards = [card_of(f"C(i, j) = X(j, i) + A(i, j); schedule reorder({order})") for order in ("i, j", "j, i")]
    page = show(html(cards))
    page.locator(".panel").last.wait_for()
    assert not page.locator(".cache").first.is_visible()
    page.locator(".cache-toggle").last.click()
    for shape in (CacheShape(16, 4), CacheShape(8, 2, 2), CacheShape(4, 8, 1)):
        for select, value in zip(
            page.locator(".choices").first.locator("select").all(), vars(shape).values(), strict=True
        ):
            select.select_option(str(value))
        for side, card in enumerate(cards):
            assert misses(page, side) == {name: own[False] for name, own in cache.scores(card.walk, shape).items()}
    assert "A model" in page.locator(".cache").last.text_content()


def test_a_step_shows_its_hit_or_miss(show):
    page = show(html([card_of("s = X(i, j)", CacheShape(2, 4))]))
    for step, slots in ((1, ["miss", ""]), (2, ["hit", ""]), (9, ["miss", "X 1"])):
        page.locator("input[type=range]").fill(str(step))
        assert page.locator(".slot").all_text_contents() == slots
