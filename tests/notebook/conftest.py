import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell


@pytest.fixture
def shell(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # A shell puts its own there.
    shell = InteractiveShell.instance()
    shell.reset()
    shell.run_line_magic("reload_ext", "explorer")
    yield shell
    shell.config.pop("TensorMagics", None)
    shell.reset()
