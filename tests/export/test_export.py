"""Exported C: whole programs on other sizes than they were compiled with, and each way in which a call can fail."""

import pickle
import subprocess

import numpy as np
import pytest
import scipy.sparse as sp
from exported import Exported, Failure, built

import explorer
from explorer import Tensor, TensorError
from explorer.cli import main
from explorer.export.files import exported


def matrix(n, m=None, density=0.3):
    return sp.random_array((n, n if m is None else m), density=density, format="csr", rng=n)


def vector(n):
    return np.random.default_rng(n).uniform(0.5, 2, n)


def definite(n):
    return sp.csr_array(matrix(n) + matrix(n).T + n * sp.eye_array(n))


def softplus(x):
    return np.log1p(np.exp(x))


PROGRAMS = {
    "conjugate gradients": (
        """
x(i) = 0.0 * b(i)
r(i) = b(i)
p(i) = r(i)
rho = r(i) * r(i)
turns = 0
while (rho > 1e-20) & (turns < limit):
    q(i) = A(i, j) * p(j)
    curve = p(i) * q(i)
    x(i) += rho / curve * p(i)
    r(i) -= rho / curve * q(i)
    new = r(i) * r(i)
    p(i) = r(i) + new / rho * p(i)
    rho = new
    turns += 1
return x, turns""",
        lambda n: {"A": definite(n), "b": vector(n), "limit": n // 2},
    ),
    "breadth-first search": (
        """
level(i) = int64(front(i))
for t in range(len(front)):
    front(j) = any(i, front(i) & (A(i, j) > 0)) & (level(j) == 0)
    level(i) = where(front(i), t, level(i))
format front: s
format level: dense
return level, front""",
        lambda n: {"A": matrix(n, density=3 / n), "front": np.arange(n) == 1},
    ),
    "nested loops over growing windows": (
        """
for t in range(len(x) - 1, -1, -2):
    for u in range(2):
        y(t) += u + prod(j, x(j(0, t))) / (t + 1)
        y(0) += sum(j, A(t, j(t:)))
return y""",
        lambda n: {"x": vector(n), "y": np.zeros(n, np.float32), "A": matrix(n)},
    ),
    "a loop that widens a sparse matrix": (
        "for t in range(3):\n    B(i, j) = 0.5 * B(j, i) + B(i, k) * B(k, j)\nreturn B",
        lambda n: {"B": (matrix(n) * 3).astype(np.int8)},
    ),
    "a sweep that starts in a loop": (
        "for t in range(3):\n    x(i) = (b(i) - sum(j, where(j != i, A(i, j) * x(j), 0))) / A(i, i)\n    sweep i",
        lambda n: {"A": definite(n), "b": vector(n)},
    ),
    "a sweep that starts in an inner loop": (
        """
for t in range(2):
    for u in range(t, 2):
        x(i) = b(i) + 0.5 * x(i - 1) + x(i)
        sweep i
        pad x""",
        lambda n: {"b": vector(n)},
    ),
    "a lookup and a length in an update in place": (
        "y(i) = 2 * x(i)\ny(ids(i)) += len(y) * x(i)",
        lambda n: {"x": vector(n), "ids": np.arange(n) // 2},
    ),
    "a sweep that widens its target": (
        "x(i) += 0.5 * x(i - 1)\nsweep i\npad x",
        lambda n: {"x": np.arange(n, dtype=np.int8)},
    ),
    "bounds that the program works out": (
        "h = len(x) - 3\ny(i) = x(i(h:)) * x(i(:3))\nk = sum(i, x(i) > 1)\nz(i) = x(i(k:)) * 2\nreturn y, z",
        lambda n: {"x": vector(n)},
    ),
    "numbers by Python's rules and NumPy's": (
        "y(i) = x(i) * (a / n) ** 2 + (n % -4) * 2 ** (n - 5) + sqrt(a + len(x))\n"
        "y(i) += (k(i) > n - 7) + clip(k(i), 6 - n, 3) * b",
        lambda n: {"x": vector(n).astype("f"), "k": np.arange(n, dtype="B"), "a": n / 4, "n": n, "b": np.int8(-n)},
    ),
    "index sets that the program computes": (
        "big(i) = x(i) > 1\nat(i) = (3 * i) % len(x) + 0 * int64(x(i))\nB(i, j) = A(i(big), j(at))",
        lambda n: {"A": matrix(n), "x": vector(n)},
    ),
    "shortest paths": (
        "for t in range(n):\n    D(i, j) = minimum(D(i, j), min(k, D(i, k) + D(k, j)))\nfill D: inf",
        lambda n: {"D": matrix(n, density=2 / n), "n": n % 3},
    ),
    "a centred product": (
        "y(i) = (A(i, j) - m(j)) * x(j)",
        lambda n: {"A": matrix(n, 20 * n), "m": vector(20 * n), "x": vector(20 * n)},
    ),
    "a regrouped sum that is not finite": (
        "y(i) = A(i, j) * B(j, k) * x(k)",
        lambda n: {"A": np.full((n, n), 1e-300), "B": np.full((n, n), 1e300), "x": np.full(n, 1e100)},
    ),
    "register tiles": (
        "C(i, j) = A(i, k) * B(k, j(1:))\nschedule register_tile(i=4, j=8)",
        lambda n: {"A": matrix(n).toarray(), "B": matrix(n).toarray().T},
    ),
    "a schedule with a number that the program computes": (
        "width = len(x) - 2\ny(i) = A(i, j) * x(j)\nschedule split(i, i0, i1, width)",
        lambda n: {"A": matrix(n), "x": vector(n)},
    ),
    "statistics, scans and a function": (
        "z(i, j) = cumsum(j, softplus(X(i, j) - mean(k, X(i, k)))) / std(k, X(i, k)) * (abs(i - j) < w)",
        lambda n: {"X": vector(n * n).reshape(n, n), "w": n // 3, "softplus": softplus},
    ),
    "columns first, with one row in the sample": (
        "B(i, j) = A(i, j) + 1\nC(i, j) = 2 * B(i, j)\nformat B: dd:1,0",
        lambda n: {"A": vector((n - 5) * n).reshape(-1, n)},
    ),
    "64-bit coordinates": (
        "B(i, j) = A(j, i) + A(j, i)\nformat B: dcsr",
        lambda n: {"A": sp.coo_array((vector(3), ([2**35, 5, 0], [1, 2**33 + n, 7])), shape=(2**36, n * 2**33))},
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.slow
def test_a_program_takes_other_sizes(name, tmp_path):
    source, names = PROGRAMS[name]
    program = Exported(tmp_path, source, **names(6))
    for size in (6, 7, 41):
        program.agrees(**names(size))


@pytest.mark.slow
def test_those_programs_reach_the_rarer_steps():
    kernels = (explorer.compile(source, **names(6)) for source, names in PROGRAMS.values())
    code = "".join(exported(own._runner.program, own._examples, "k").files["k.c"] for own in kernels)
    for routine in ("table_float64", "panels", "all_finite_float64", "masked_set", "inverted", "converted", "turns_of"):
        assert f"{routine}(" in code


def failure(program, **names):
    with pytest.raises(Failure) as caught:
        program(**names)
    return caught.value.args


def test_each_mistake_has_its_code(tmp_path):
    source = """
for t in range(n // d):
    y(i(rows)) = x(ids(i)) * max(j, x(j(lo:))) * k(i) ** p(i)
    z(i) = y(i)
return z"""
    good = {
        "n": 1,
        "d": 1,
        "lo": 0,
        "x": vector(3),
        "y": vector(4),
        "rows": [0, 2],
        "ids": [1, -1],
        "k": [2, 3],
        "p": [1, 2],
    }
    program = Exported(tmp_path, source, **good)
    program.agrees(**good)
    for change, code, words in [
        ({"ids": [0, 3]}, "BAD_LOOKUP", "lookup"),
        ({"ids": [0]}, "BAD_SHAPE", "i has another extent in ids(i)"),
        ({"rows": [0, 4]}, "OUTSIDE", "coordinate"),
        ({"rows": [3, -1]}, "REPEATED", "repeats"),
        ({"lo": 4}, "OUTSIDE", "window"),
        ({"lo": -(2**63)}, "OUTSIDE", "window"),
        ({"lo": 3}, "BAD_SHAPE", "max"),
        ({"p": [1, -1]}, "BAD_NUMBER", "negative power"),
        ({"d": 0}, "BAD_NUMBER", "zero"),
        ({"n": 0}, "NO_TURN", "z has no value"),
    ]:
        status, message = failure(program, **good | change)
        assert status == code and words in message


def test_a_corrupt_input_is_refused(tmp_path):
    names = {"A": sp.csr_array(np.triu(np.ones((3, 3)))), "x": np.ones(3, bool)}
    program = Exported(tmp_path, "y(i) = A(i, j) * x(j)", **names)
    A, x = (program.operands(names)[name] for name in "Ax")

    def having(**arrays):
        return A._replace(levels=(A.levels[0], A.levels[1]._replace(**arrays)))

    for code, operands in [
        ("CORRUPT", {"A": having(pos=[0, 9, 5, 6])}),
        ("CORRUPT", {"A": having(pos=[-1, 3, 5, 6])}),
        ("CORRUPT", {"A": having(pos=[0, 3, 5, 7])}),
        ("CORRUPT", {"A": having(pos=[0, 3, 6])}),
        ("CORRUPT", {"A": having(pos=None)}),
        ("CORRUPT", {"A": having(crd=[0, 1, 3, 1, 2, 2])}),
        ("CORRUPT", {"A": having(crd=[-1, 1, 2, 1, 2, 2])}),
        ("CORRUPT", {"A": A._replace(values=np.ones(5))}),
        ("CORRUPT", {"A": A._replace(shape=(3, -3))}),
        ("CORRUPT", {"x": np.full(3, 2, np.uint8).view(bool)}),
        ("UNSORTED", {"A": having(crd=[0, 2, 1, 1, 2, 2])}),
        ("UNSORTED", {"A": having(crd=[0, 1, 1, 1, 2, 2])}),
        ("TOO_LARGE", {"A": A._replace(shape=(3, 2**31))}),
    ]:
        with pytest.raises(Failure, match=code):
            program.on({"A": A, "x": x} | operands)


def test_a_number_that_the_code_rests_on_is_checked(tmp_path):
    names = {"A": matrix(5), "step": 2, "least": 0.5}
    program = Exported(tmp_path, "B(i, j) = A(i, j(::step)) > least", **names)
    program.agrees(**names | {"step": 3, "least": 0.25})
    assert failure(program, **names | {"step": -1}) == (
        "UNFORESEEN",
        "the code assumes that the step step is positive",
    )
    assert failure(program, **names | {"least": -1.0})[0] == "UNFORESEEN"  # The result would be dense.
    assert "assumes that the step step is positive" in program.export.files["tested.h"]


def test_a_result_beyond_memory_is_an_error(tmp_path):
    program = Exported(tmp_path, "y(i, j) = i + j\nrange i: n, j: n", n=3)
    assert [failure(program, n=n)[0] for n in (2**20, 2**40, -1)] == ["NO_MEMORY", "TOO_LARGE", "BAD_NUMBER"]


def example(folder, name):
    return subprocess.run([built(folder, f"{name}.c", f"{name}_example.c")], check=True, capture_output=True).stdout


@pytest.mark.parametrize("name", ["main", "exp", "int", "compute"])
def test_what_the_user_wrote_stays_text(name, tmp_path):
    source = """# */ #error /* ??/ \\
run(i) = int(i) + EOF(i) * α(i)  # "%s" *\\
# /
error(i) = run(i) + v * stdout(i)
tensor = error(i) * free(i)
return error, tensor""".replace("int(i)", "double(i)")
    names = dict.fromkeys(["double", "EOF", "α", "stdout", "free"], np.arange(2.0)) | {"v": 3}
    paths = explorer.compile(source, **names).export(folder := tmp_path / "a b; $(c)" / "d", name)
    assert paths == [folder / f"{name}{end}" for end in (".c", ".h", "_example.c")]
    assert example(folder, name) == b"error, dense, of shape 2\n  values: 0 5\ntensor = 5\n"


def test_a_pickled_kernel_exports_without_its_large_operands(tmp_path):
    A, x = matrix(5000, density=1e-3), np.ones(5000)
    data = pickle.dumps(
        explorer.compile("s = sum(i, j, A(i, j)) + sum(i, softplus(x(i))) ", A=A, x=x, softplus=softplus)
    )
    assert len(data) < x.nbytes
    pickle.loads(data).export(tmp_path, "large")
    assert float(example(tmp_path, "large").split()[-1]) == pytest.approx(5000 * softplus(1), rel=1e-5)


def test_the_command_writes_it(tmp_path, capsys):
    explorer.write(tmp_path / "A.mtx", sp.csr_array([[1.0, 2], [0, 4]]))
    assert main(["y(i) = A(i, j)", f"-i=A:{tmp_path / 'A.mtx'}", f"-write-source={tmp_path / 'run'}"]) == 0
    assert example(tmp_path / "run", "kernel").endswith(b"values: 3 4\n")
    assert main(["y(i) = A(i, j) * x(j)", "-f=A:dcsc", f"-write-source={tmp_path / 'plain'}"]) == 0
    assert example(tmp_path / "plain", "kernel").startswith(b"y, dense")
    assert f"Wrote {tmp_path / 'plain' / 'kernel.h'}" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["", "../up", "a b", "1st", "x\n", "π", "a" * 65, None])
def test_a_name_must_be_an_identifier(name, tmp_path):
    with pytest.raises(TensorError, match="cannot name a C file"):
        explorer.compile("y(i) = x(i)", x=vector(2)).export(tmp_path, name)
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(TensorError, match="cannot be written to .*file"):
        explorer.compile("y(i) = x(i)", x=vector(2)).export(tmp_path / "file")


def test_bounds_that_cannot_be_guessed_are_refused(tmp_path):
    kernel = explorer.compile("k = sum(i, m(i))\ny(i) = x(i(0, k)) * x(i(k, 34))", m=np.ones(50, int), x=vector(100))
    with pytest.raises(TensorError, match="no guess at what the program computes"):
        kernel.export(tmp_path)


def test_a_fill_that_the_program_computes_is_refused(tmp_path):
    kernel = explorer.compile("s = sum(i, x(i))\ny(i) = x(i) + s\nfill y: s\nformat y: s", x=Tensor(vector(3), "s"))
    with pytest.raises(TensorError, match="compiled again for each value of s"):
        kernel.export(tmp_path)
    assert not list(tmp_path.iterdir())
