"""`--profile` and `--cache`, the command's `--profile`, and the card's time."""

import time

import numpy as np
import pytest
import scipy.sparse as sp
from IPython.utils.capture import capture_output

from explorer import TensorError
from explorer.cli import main
from explorer.inspect import racing
from explorer.inspect.profile import machine
from explorer.inspect.profile.candidates import Finder
from explorer.notebook import evaluation

SPMV = "y(i) = A(i, j) * x(j)"


@pytest.fixture
def shell(shell, monkeypatch):
    monkeypatch.setattr(machine, "known", lambda: machine.Machine(2, 6e10, (2e10,) * 5, (1e8,) * 5, 3e9))
    monkeypatch.setattr(racing, "twice", lambda *_: racing.Outcome(2.0, (2.0, 1.0)))
    monkeypatch.setattr(racing, "timed", lambda call: (call(), 1e-3)[1])
    monkeypatch.setattr(racing, "clock", lambda: 0)
    monkeypatch.setattr(machine, "share_now", lambda: 1)
    monkeypatch.setattr(racing, "_ROUNDS", 2)
    monkeypatch.setattr(Finder, "all", lambda self: [*self._hoisted(), *self._dropped()])
    shell.user_ns.update(A=sp.eye_array(16).tolil(), x=np.ones(16), X=np.ones((16, 16)))
    return shell


def shown(shell, flags, cell):
    with capture_output() as captured:
        shell.run_cell_magic("tensor", flags, cell)
    return captured.stdout + "\n".join(output.data.get("text/plain", "") for output in captured.outputs)


@pytest.mark.parametrize("flags", ["--profile", "-q --profile"])
def test_a_profile_assigns_nothing_extra_and_sees_the_names_as_they_were(shell, flags):
    before = set(shell.user_ns)
    text = shown(shell, flags, "x(i) = 2 * x(i); y(i) = A(i, j) * x(j)")
    assert set(shell.user_ns) - before == {"y"} and shell.user_ns["x"][0] == 2
    assert "A is converted from SciPy's lil" in text and "2.0× as fast: Convert A" in text
    assert "assign no more, with `--only-returned`" in text and "return y" in text


def test_an_interrupted_profile_assigns_nothing(shell, monkeypatch):
    monkeypatch.setattr(racing, "twice", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        shown(shell, "--profile", SPMV)
    assert "y" not in shell.user_ns


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--profile --device emulator", "this program is for emulator"),
        ("--tune --device dask", "this program is for dask"),
        ("--time --device emulator", "this program is for emulator"),
        ("--profile --explore", "does not go with --profile"),
        ("--cache 12", "needs lines"),
        ("--cache 12,4,5", "divide the lines"),
        ("--cache 4,4 --max-steps 0", "needs a walk"),
    ],
)
def test_refusals(shell, flags, said):
    with pytest.raises(TensorError, match=said):
        shown(shell, flags, SPMV)


@pytest.mark.parametrize(("shape", "misses"), [("12,4", (64, 256)), ("32,4", (64, 64)), ("32,4,1", (64, 256))])
def test_the_cache_model_counts_both_sides(shell, shape, misses):
    text = shown(shell, f'-q --cache {shape} --versus "schedule reorder(j, i)"', "s = X(i, j); schedule reorder(i, j)")
    assert "model cache" in text and f"Misses in X {misses[0]} of 256 {misses[1]} of 256" in " ".join(text.split())


def test_the_cards_time_includes_a_conversion():
    class Slow:
        def __array__(self, dtype=None, copy=None):
            time.sleep(0.05)
            return np.ones(3)

    card = evaluation.evaluate("s = x(i)", {"x": Slow()}, evaluation.Settings(check=False, max_steps=0))
    assert card.execution.run_seconds >= 0.05


def test_the_command(shell, capsys):
    assert main([SPMV, "-f=A:ds", "-d=A:40,40", "-g=A:s", "-g=x:r", "--profile"]) == 0
    text = capsys.readouterr().out
    assert "A call takes" in text and "visited" in text and "is converted" not in text
