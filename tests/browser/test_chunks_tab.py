"""The Chunks tab in a browser."""

import numpy as np
import pytest

from explorer.notebook.evaluation import Settings, evaluate

da = pytest.importorskip("dask.array")


def test_the_slider_and_the_pointer_choose_a_block(visit, tmp_path):
    names = {"A": da.ones((40, 30), chunks=10), "x": np.ones(30)}
    card = evaluate("device dask\ny(i) = A(i(10:), j) * x(j)", names, Settings())
    (path := tmp_path / "card.html").write_text(f"<meta charset=utf-8>{card.bundle()['text/html']}", "utf-8")
    page = visit(path.as_uri())
    grid, said = page.locator(".chunk-grids svg").first, page.locator(".chunk-block")
    assert "Block 1 of 9" in said.inner_text() and "The walk takes this block" in said.inner_text()
    assert (grid.locator(".touched").count(), grid.locator(".held").count()) == (9, 1)
    said.locator("input").press("End")
    assert "i from 20 to 29" in said.inner_text() and "The walk" not in said.inner_text()
    box = grid.bounding_box()
    grid.hover(position={"x": box["width"] / 2, "y": box["height"] * 5 / 8})
    assert "Block 5 of 9" in said.inner_text()
