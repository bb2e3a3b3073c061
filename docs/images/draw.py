"""Makes the README's screenshots: `python docs/images/draw.py`. It needs the dev extra and chromium."""

import re
import shutil
import tempfile
from pathlib import Path

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from playwright.sync_api import sync_playwright

SETUP = """%load_ext explorer
import numpy as np, scipy.sparse as sp
rng = np.random.default_rng(5)
A = sp.csr_array(rng.integers(1, 10, (8, 12)) * (rng.random((8, 12)) < 0.4) * 1.0)
x = rng.integers(1, 6, 5) * 1.0"""
CELL = "y(i) = A(i(1, 7), j(2, 11, 2)) * x(j)"
HERE = Path(__file__).parent
FROM_README = {"profile": "%%tensor --profile", "warps": "%%tensor --device", None: "L = "}  # how each block starts


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        saved = Path(folder, "card.html")
        shell = InteractiveShell.instance()
        shell.run_cell(SETUP).raise_error()
        shell.run_cell(f"%%tensor -q --save '{saved}'\n{CELL}").raise_error()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 884, "height": 900}, device_scale_factor=2)
        page.goto(saved.as_uri())
        for _ in range(5):
            page.get_by_role("button", name="Next row").click()
        while page.locator(".badge").text_content() not in ("skip", "done"):
            page.get_by_role("button", name="Next step").click()
        page.mouse.move(0, 0)
        page.locator(".card").screenshot(path=HERE / "card.png")
        blocks = re.findall(r"(?s)```python\n(.*?)```", (HERE.parent.parent / "README.md").read_text("utf-8"))
        cells = {name: next(own for own in blocks if own.startswith(start)) for name, start in FROM_README.items()}
        shell.run_cell(cells.pop(None)).raise_error()
        for name, cell in cells.items():
            with capture_output() as captured:
                shell.run_cell(cell).raise_error()
            page.set_content(captured.outputs[-1].data["text/html"])
            page.locator(".card").screenshot(path=HERE / f"{name}.png")


if __name__ == "__main__":
    main()
