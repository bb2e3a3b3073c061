"""The warp view, in a saved page."""

import numpy as np
import scipy.sparse as sp

import explorer


def opened(visit, tmp_path, source, **names):
    explorer.trace(f"device emulator\n{source}", **names).save(path := tmp_path / "warps.html")
    page = visit(path.as_uri())
    page.wait_for_selector(".warp-strip svg")
    return page


def test_a_step_shows_its_lanes_and_sectors(visit, tmp_path):
    page = opened(visit, tmp_path, "y(i) = 2 * x(i(::4))", x=np.ones(80))
    sentence = page.locator(".warp-sentence")
    assert (
        sentence.inner_text() == "20 of 32 lanes read x. That moves 20 sectors, or 640 bytes, of which 160 are wanted."
    )
    assert [page.locator(f".warp-strip .{kind}").count() for kind in ("idle", "wasted")] == [12, 60]
    assert "y[i] =" in page.locator(".warp-line").inner_text()
    page.get_by_label("Next instruction").click()
    assert "write y. That moves 5 sectors" in sentence.inner_text()
    page.keyboard.press("ArrowLeft")
    assert "read x" in sentence.inner_text()


def test_each_kernel_and_warp_can_be_followed(visit, tmp_path):
    dense = np.eye(64)
    dense[40] = 1
    page = opened(visit, tmp_path, "C(i, j) = A(i, j) + B(i, j)", A=sp.csr_array(dense), B=sp.csr_array(dense.T))
    page.get_by_role("button", name="compute_C_count").click()
    longest = page.locator(".place").inner_text()
    page.get_by_role("button", name="First warp").click()
    assert page.locator(".place").inner_text() != longest and "compute_C_count" in page.locator(".code").inner_text()
