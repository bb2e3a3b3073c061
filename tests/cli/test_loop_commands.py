"""Loops on the command line."""

import numpy as np
import pytest
from looping import CASES

import explorer
from explorer.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(arguments), "".join(capsys.readouterr()))


@pytest.mark.parametrize("name", CASES)
def test_the_c_is_printed_without_data(command, name):
    status, said = command(CASES[name].source, *["-t=f:bool"] * (name == "bfs"))
    assert status == 0 and "int64_t compute_" in said, said


@pytest.mark.parametrize("name", CASES)
def test_a_loop_runs_on_files(command, name):
    source, names, expected = CASES[name]
    flags = []
    for key, value in names.items():
        if getattr(value, "shape", ()):
            explorer.write(value := f"{key}.{'npy' if isinstance(value, np.ndarray) else 'mtx'}", names[key])
        flags.append(f"-i={key}:{value}")
    result = next(iter(expected))
    status, said = command(source, *flags, f"-o={result}:out.npy", "-time")
    assert status == 0 and "Agrees with NumPy" in said and "Compute:" in said, said
    np.testing.assert_allclose(np.load("out.npy"), expected[result])


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["for t in range(30): h(t) = x(i(t, t + 4))", "-g=x:u", "-g=h:r"], "h: 30, float64"),
        (["for t in range(n): x(i) = A(i, j) * x(j)", "-g=A:u", "-g=x:u", "-d=x:5", "-i=n:2"], "[25. 25. 25. 25. 25.]"),
        (["k = 0; while k < 3: h($k) = k; k += 1", "-g=h:u", "-d=h:4"], "[0. 1. 2. 1.]"),
        (["s = 1 / n; for t in range(n): s *= 2"], "compute_s"),
    ],
)
def test_generated_operands_fit_every_turn(command, arguments, said):
    status, output = command(*arguments)
    assert status == 0 and said in output and "condition:" not in output and "condition =" not in output, output


def test_a_loop_never_runs_on_stand_ins(command):
    status, said = command("s = 0; while s < 1: s += x(i)", "-t=s:double")
    assert status == 1 and "cannot confirm the type of s" in said


def test_the_c_has_every_result_of_a_program_without_a_return_line(command):
    code = command("y(i) = 2 * x(i); z(i) = 3 * x(i)")[1]
    assert "compute_y" in code and "compute_z" in code
