"""Measures the notebook's response times in JupyterLab: `pytest -s tests/browser/measure.py`, on an idle machine."""

import os
import statistics

SETUP = """import os, tempfile, time
cache = tempfile.TemporaryDirectory()
os.environ["EXPLORER_CACHE"] = cache.name
%load_ext explorer
import ipywidgets, numpy as np, scipy.sparse as sp
rng = np.random.default_rng(0)
A, x = sp.random_array((32, 32), density=0.3, format="csr", rng=rng), rng.random(32)
B, C = sp.random_array((6, 5), density=0.5, format="csr", rng=rng), rng.random((3, 12))
plain, label = ipywidgets.IntSlider(50), ipywidgets.Label("50")
ipywidgets.dlink((plain, "value"), (label, "value"), str)
ipywidgets.HBox([plain, label.add_class("echo")])"""
CELL = """began = time.perf_counter()
%tensor D(i, j) = B(i(1, 4), j) * C(i, j(5, 10))
print(f"a new small cell: {time.perf_counter() - began:.2f} s")"""
EXPLORE = "%%tensor --explore\ny(i) = A(i(2, 30), j(1, 31, 2)) * x(j(1, 31, 2))"
WATCH = """() => {
  const card = () => document.querySelector(".widget-output .tensor-explorer")?.shadowRoot;
  const parts = () => [document.querySelector(".echo"), ...[".reading", ".place"].map((s) => card()?.querySelector(s))];
  const shown = () => parts().every(Boolean) && parts().map((part) => part.textContent).join();
  window.times = [];
  document.addEventListener("keydown", () => {
    const [began, before] = [performance.now(), shown()];
    const painted = () => times.push(performance.now() - began);
    const look = () => (shown() && shown() !== before ? setTimeout(painted) : requestAnimationFrame(look));
    requestAnimationFrame(look);
  }, true);
}"""


def test_key_press_to_repaint(lab):
    notebook = lab([SETUP, CELL, EXPLORE], height=1000)
    notebook.run_all()
    page = notebook.page
    notebook.cell(2).locator(".panel").first.wait_for()
    page.evaluate(WATCH)
    controls = {
        "a plain ipywidgets slider and label": notebook.cell(0).locator(".noUi-handle"),
        "a window slider, 32 x 32": notebook.cell(2).locator(".noUi-handle").nth(1),
        "a step, 32 x 32": notebook.cell(2).locator(".widget-output").get_by_label("Step", exact=True),
    }
    for name, control in controls.items():
        control.focus()
        for _ in range(11):
            page.wait_for_timeout(600)
            page.keyboard.press("ArrowLeft")
        page.wait_for_timeout(1500)
        times = page.evaluate("times.splice(0)")
        assert times
        print(f"\n{name}: {statistics.median(times):.0f} ms", end="")
    print(f"\n{notebook.cell(1).get_by_text('a new small cell: ').last.inner_text().strip()}")
    print(f"load average: {os.getloadavg()[0]:.1f}")
