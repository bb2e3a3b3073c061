"""The stepper as a saved page, with no server behind it."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import explorer
from explorer.notebook.presets import PRESETS
from explorer.views.save import save

A = sp.csr_array(np.array([[1.0, 0, 2], [0, 0, 3], [4, 5, 0]]))
B = sp.csr_array(np.array([[0.0, 6, 0], [7, 0, 0], [0, 0, 8]]))
EVERY_STEP = """card => {
  const slider = card.querySelector(".track input");
  const stride = Math.ceil(slider.max / 20), sentences = [];
  for (let at = 0; at <= slider.max; at += stride) {
    slider.value = at;
    slider.dispatchEvent(new Event("input"));
    sentences.push(card.querySelector(".story").textContent + card.querySelector(".loops").textContent);
    if (card.scrollWidth > card.clientWidth) throw new Error(`step ${at} is too wide`);
  }
  return sentences;
}"""


@pytest.fixture
def show(visit, tmp_path):
    def open_walk(source, names, **options):
        explorer.trace(source, **names).save(tmp_path / "walk.html")
        page = visit((tmp_path / "walk.html").as_uri(), **options)
        if options.get("java_script_enabled", True):
            page.locator(".panel").first.wait_for()
        return page

    return open_walk


def sentence(page):
    return page.locator(".sentence").text_content()


def choose(page, panel, *keys):
    """Moves to a cell by keyboard, from the first, and presses Enter on it."""
    page.locator(".panel canvas").nth(panel).focus()
    for key in ("ArrowRight", *keys, "Enter"):
        page.keyboard.press(key)


def test_examples_play_through_within_the_width(show):
    for title in ("Sum with a transpose", "Tensor times vector", "Convolution", "Tiled product", "Large Laplacian"):
        preset = PRESETS[title]
        page = show(preset.source, preset.names(), width=790)
        told = page.locator(".card").evaluate(EVERY_STEP)
        assert told and not [text for text in told if "undefined" in text or "NaN" in text or "null" in text], title
        page.context.close()


def test_a_result_names_what_contributed_to_it(show):
    page = show("C(i, j) = A(i, k) * B(k, j)", {"A": A, "B": B})
    choose(page, 2, "ArrowRight", "ArrowRight")
    assert sentence(page) == "C[0, 2] = 16 comes from A[0, 2] = 2, B[2, 2] = 8."
    assert page.get_by_text("workspace", exact=True).is_visible()


def test_jumps_by_cell_line_row_and_play(show):
    page = show("y(i) = A(i, j) * x(j)", {"A": A, "x": np.array([1.0, 2, 3])})
    choose(page, 0, "ArrowDown", "ArrowDown", "ArrowRight")
    assert "A[2, 1] = 5" in sentence(page)
    assert page.locator(".run .now").all_text_contents() == ["1", "5"]
    page.get_by_role("button", name="Next step").focus()
    page.keyboard.press("Home")
    for _ in range(2):
        page.keyboard.press("r")
    assert "i = 1" in page.locator(".indices").text_content()
    page.locator(".probed").last.click()
    assert "y[1] = 9" in sentence(page)
    page.get_by_label("Speed").select_option("40")
    page.get_by_role("button", name="Play").click()
    page.locator(".badge.done").wait_for()
    assert page.locator("[data-count=read]").text_content() == "10"


def test_an_access_lights_up_everywhere_on_hover_and_on_focus(show):
    page = show("C(i, j) = A(i, j) + B(i, j)", {"A": A, "B": B})
    page.locator(".access").nth(1).hover()
    assert page.locator(".panel.lit b").all_text_contents() == ["A(i, j)"]
    assert page.locator(".arrays.lit b").all_text_contents() == ["A"]
    assert page.locator(".probed.lit").count()
    page.locator(".access").nth(2).focus()
    assert page.locator(".panel.lit b").all_text_contents() == ["B(i, j)"]


def test_the_other_tabs(show):
    page = show("C(i, j) = A(i, j) + B(j, i)", {"A": A, "B": B})
    for tab, text in [("C", "int64_t"), ("Plan", "copy"), ("Storage", "5 stored")]:
        page.get_by_role("button", name=tab, exact=True).click()
        assert text in page.locator("section:visible").text_content()


@pytest.mark.skipif(os.environ.get("EXPLORER_BROWSER") == "firefox", reason="Its driver cannot turn scripts off.")
def test_without_scripts_the_verdict_and_the_picture_remain(show):
    page = show("y(i) = A(i, j)", {"A": A}, java_script_enabled=False)
    assert page.get_by_text("y: length 3, dense", exact=True).is_visible()
    assert "5 reads" in page.locator("img").get_attribute("alt")
    assert page.locator("img").bounding_box()["height"] > 100


def test_markup_in_a_program_stays_text(show):
    hostile = "</script><img src=x onerror='window.hit = 1'><script>window.hit = 1</script><!--"
    page = show(f"y(i) = A(i /* {hostile} */, j) * (j<i) # {hostile}", {"A": A})
    for tab in ("C", "Plan", "Walk"):
        page.get_by_role("button", name=tab, exact=True).click()
    assert page.evaluate("window.hit") is None
    assert page.locator("script").count() == page.locator("img").count() == 1
    assert "j < i" in page.locator(".reading").text_content()


@pytest.mark.parametrize(
    "source",
    ["s = x(i(3, 3))", "s = 2 * n", "E(i, j) = Z(i, j)", "y(i) = 2 * h(i(7:))"],
)
def test_empty_scalar_and_huge_operands(show, source):
    huge = sp.coo_array(([1.0, 2.0, 3.0], ([7, 12, 10**12 - 1],)), shape=(10**12,))
    page = show(source, {"x": np.arange(5.0), "n": 3, "Z": sp.csr_array((0, 4)), "h": huge})
    assert page.locator(".card").evaluate(EVERY_STEP)[-1].startswith("done")


def test_a_theme_that_changes_while_the_page_is_hidden_for_a_frame(show):
    page = show("C(i, j) = A(i, j) + B(i, j)", {"A": A, "B": B})
    page.wait_for_timeout(300)
    page.evaluate("""() => {  // as JupyterLab does it
      for (const name of ["content-font-color1", "ui-font-color0", "ui-font-color1"])
        document.body.style.setProperty(`--jp-${name}`, "white");
      document.body.style.display = "none";
      document.body.offsetWidth;
      requestAnimationFrame(() => (document.body.style.display = ""));
    }""")
    page.locator(".card.dark").wait_for(timeout=10_000)
    assert page.locator(".card").evaluate("card => card.style.getPropertyValue('--hue1')") == "#6ea8ff"


@pytest.mark.parametrize(
    "ink, paper",
    [
        ("--colab-primary-text-color", "--colab-primary-surface-color"),
        ("--vscode-editor-foreground", "--vscode-editor-background"),
    ],
)
def test_another_hosts_dark_theme_wins_over_jupyters_light_variables(show, ink, paper):
    page = show("C(i, j) = A(i, j) + B(i, j)", {"A": A, "B": B})
    page.add_style_tag(content=f":root {{ {ink}: #d5d5d5; {paper}: #383838; }}")
    page.locator(".card.dark").wait_for(timeout=10_000)
    assert page.locator(".card").evaluate("card => getComputedStyle(card).backgroundColor") == "rgb(56, 56, 56)"


def test_the_c_tab_offers_the_plain_code(visit, tmp_path):
    card = explorer.trace("y(i) = A(i, j)", A=A)._card()
    save(replace(card, execution=replace(card.execution, plain_code="int untuned;")), tmp_path / "walk.html")
    page = visit((tmp_path / "walk.html").as_uri())
    page.get_by_role("button", name="C", exact=True).click()
    for version, part in (("plain", "untuned"), ("as run", "int64_t")):
        page.get_by_role("button", name=version, exact=True).click()
        assert part in page.locator(".code:visible").text_content()


@pytest.mark.parametrize("order", [1, -1])
def test_a_card_of_the_first_release_works_beside_a_new_one(visit, tmp_path, order):
    old = (Path(__file__).parent / "card-0.1.0.html").read_text(encoding="utf-8")
    new = explorer.trace("new(i) = x(i)", x=[1.0, 2])._repr_mimebundle_()["text/html"]
    (tmp_path / "both.html").write_text('<meta charset="utf-8">' + "".join([old, new][::order]), encoding="utf-8")
    page = visit((tmp_path / "both.html").as_uri())
    for place, name in enumerate(["old", "new"][::order]):
        card = page.locator(".tensor-explorer").nth(place)
        card.get_by_role("button", name="Next step").focus()
        for key in ("Home", "w"):
            page.keyboard.press(key)
        assert f"{name}[0]" in card.locator(".sentence").text_content()
