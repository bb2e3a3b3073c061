"""Every Python block of the README and the docs runs, and each `>>>` example prints what its page says."""

import doctest
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(r"^( *)```(?:python|pycon)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if BLOCK.search(page.read_text("utf-8"))
]


def run_page(page):
    """Runs the blocks in order in one IPython shell, and stops at the first that fails."""
    from IPython.core.interactiveshell import InteractiveShell

    shell, text = InteractiveShell.instance(), page.read_text("utf-8")
    for match in BLOCK.finditer(text):
        block, line = textwrap.dedent(match[2]), text.count("\n", 0, match.start(2))
        if block.startswith(">>>"):
            test = doctest.DocTestParser().get_doctest(block, {}, page.name, str(page), line)
            test.globs = shell.user_ns
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
            passed = not runner.run(test, clear_globs=False).failed
        else:
            passed = shell.run_cell(block).success
        if not passed:
            sys.exit(f"The block at {page.name}:{line} failed.")


def ran(page, folder, monkeypatch):
    """In a process of its own, since a shell is a singleton that changes the interpreter's hooks."""
    monkeypatch.setenv("IPYTHONDIR", str(folder / "ipython"))
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("PYTHONUTF8", "1")
    return subprocess.run([sys.executable, __file__, str(page)], cwd=folder, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_page(page, tmp_path, monkeypatch):
    for extra in ("dask", "sparse") if "import dask" in page.read_text("utf-8") else ():
        pytest.importorskip(extra)
    done = ran(page, tmp_path, monkeypatch)
    assert done.returncode == 0, f"{done.stdout[-3000:]}\n{done.stderr[-3000:]}"


@pytest.mark.parametrize("block", ["1 / 0", ">>> 1 + 1\n3"])
def test_a_wrong_block_fails(block, tmp_path, monkeypatch):
    (page := tmp_path / "page.md").write_text(f"Text\n```python\n{block}\n```\n")
    assert "page.md:2 failed" in ran(page, tmp_path, monkeypatch).stderr


if __name__ == "__main__":
    run_page(Path(sys.argv[1]))
