"""A profile's steps, counts, limit and advice. No test rests on how long anything takes."""

import threading
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import scipy.sparse as sp

import explorer
from explorer.errors import TensorError
from explorer.inspect import agreement, racing, tuner
from explorer.inspect.profile import limits, machine, parts, steps, subjects, trials
from explorer.inspect.profile.candidates import Candidate, Finder
from explorer.inspect.profile.records import Counts, Step, Traffic
from explorer.inspect.profile.subjects import Subject
from explorer.runtime.runner import load
from explorer.storage.operands import as_operand

rng = np.random.default_rng(0)
N = 400
A, B = (sp.random_array((N, N), density=0.02, format="csr", rng=rng) for _ in "AB")
x, X = rng.random(N) + 1, rng.random((70, 70)) + 1
SPMV = "y(i) = A(i, j) * x(j)"
MACHINE = machine.Machine(2, 6e10, (1e11, 6e10, 3e10, 2e10, 2e10), (2e9, 5e8, 3e8, 1e8, 5e7), 3e9)
WIN = racing.Outcome(2.0, (2.0, 1.0))


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(machine, "known", lambda: MACHINE)
    monkeypatch.setattr(machine, "share_now", lambda: 1)
    monkeypatch.setattr(racing, "_ROUNDS", 2)


def subject_of(source, **names):
    return Subject(load(source, names), names)


def measured(source, **names):
    subject = subject_of(source, **names)
    return subject, steps.measured(subject, subject, lambda _: None)


def steps_of(source, **names):
    return list(measured(source, **names)[1].values())


def counts(source, **names):
    return [(step.visited, step.useful) for step in steps_of(source, **names) if step.visited is not None]


def unsorted(matrix):
    order = np.lexsort((-matrix.indices, matrix.tocoo().row))
    return sp.csr_array((matrix.data[order], matrix.indices[order], matrix.indptr), matrix.shape)


PRODUCT = int(np.diff(B.indptr)[A.indices].sum())
BAND = sp.diags_array([np.r_[0.0, x[2:]], x], offsets=[-1, 0])


@pytest.mark.broad
@pytest.mark.parametrize(
    ("source", "names", "visited", "useful"),
    [
        (SPMV, {}, A.nnz, A.nnz),
        ("y(i) = A(i, j(::4)) * x(j(::4))", {}, A.nnz, A[:, ::4].nnz),
        ("C(i, j) = A(i, j) + B(i, j)", {}, (A + B).nnz, (A + B).nnz),
        ("C(i, j) = A(i, j) * B(i, j)", {}, None, (A * B).nnz),
        ("C(i, j) = A(i, k) * B(k, j)", {}, PRODUCT, PRODUCT),
        ("C(i, j) = X(i, k) * X(k, j)", {}, None, 70**3),  # Register tiles are padded.
        ("w(i) = argmax(j, X(i, j))", {}, 70**2, 70**2),
        ("n = sum(i, j, stored(A(i, j)))", {}, A.nnz, A.nnz),
        (SPMV, {"A": BAND}, 2 * N - 1, 2 * N - 2),
        ("for t in range(5): x(i) = A(i, j) * x(j)", {}, 5 * A.nnz, 5 * A.nnz),
        ("for t in range(1, 4): s = sum(i, x(i(0, 2 * t, t)))", {}, 6, 6),
        ("C(i, j) = A(i, j) + B(i, j)", {"A": unsorted(A)}, (A + B).nnz, (A + B).nnz),  # The run starts again.
    ],
)
def test_counts_are_those_of_the_kernel(source, names, visited, useful):
    (found,) = counts(source, **{"A": A, "B": B, "x": x, "X": X} | names)
    assert found[1] == useful and (found[0] == visited if visited else found[0] > useful)


def test_a_chunk_that_outgrows_its_room_counts_once():
    column = sp.csr_array(np.ones((300, 1)))
    assert counts("C(i, j) = A(i, k) * B(k, j)", A=column, B=column.T.tocsr()) == [(300**2, 300**2)]


def test_fused_nests_and_copies_are_steps_that_add_up(monkeypatch):
    monkeypatch.setattr(racing, "race", lambda calls, _: [[0.5], [calls[1]()]])
    source = "a(i) = A(i, j) * x(j); b(i) = a(i) + x(i); C(i, j) = A(i, j) + B(j, i); return a, b, C"
    found = steps_of(source, A=A.tolil(), B=B, x=x)
    assert sum(step.seconds for step in found) == pytest.approx(0.5)
    texts = [step.text for step in found]
    wanted = ["A is converted from SciPy's lil", "a(i) =", "b(i) =", "B_by_i = a copy of B", "C(i, j) ="]
    places = [next(at for at, text in enumerate(texts) if text.startswith(own)) for own in wanted]
    assert places == sorted(places) and found[places[1]]._fused and found[places[2]].visited == N
    assert [found[at].bytes >= 12 * A.nnz for at in places] == [True, False, False, True, True]


@pytest.mark.parametrize(
    ("source", "given", "said"),
    [
        (SPMV, A.tolil(), "A is converted from SciPy's lil to csr"),
        (SPMV, sp.coo_array(unsorted(A)), "A is copied, to sort its entries"),
        ("C(i, j) = A(i, j) + B(i, j)", unsorted(A), "A is copied, to sort its indices"),
        (f"format A: csc; {SPMV}", A, "A is converted from csr to csc, as its format line asks"),
        ("for t in range(2): A(i, j) = 2 * A(i, j)", A.tobsr((2, 2)), "from bsr(2, 2) to csr, since a loop updates it"),
        ("y(i) = 2 * A(i)", x.tolist(), "A is copied from a list"),
        ("y(i) = 2 * A(i)", x.astype(np.float16), "A is copied from float16 to float32"),
        ("C(i, j) = 2 * A(i, j)", A, "C's index arrays are copied when it is returned"),
        ("A(i(:3)) = 1", x, "A starts as a copy of its old values"),
        ("for t in range(2): A(i) = 2 * A(i)", x, "A is copied before the first turn"),
    ],
)
def test_the_plan_lists_a_copy(source, given, said):
    assert said in explorer.compile(source, A=given, B=B, x=x).plan


@pytest.mark.parametrize("given", [A, A.tocoo(), BAND, A.tobsr((2, 2)), explorer.Tensor(A, "csr"), A.toarray().T])
def test_the_plan_lists_no_copy_of_what_is_read_in_place(given):
    assert "at every call" not in explorer.compile(SPMV, A=given, x=x).plan


def test_only_a_frame_of_mixed_columns_is_copied():
    frame = pytest.importorskip("pandas").DataFrame(X)
    plans = [explorer.compile("y(i) = A(i, j)", A=own).plan for own in (frame, frame.astype({0: int}))]
    assert ["A is copied from a DataFrame" in plan for plan in plans] == [False, True]


def nest(seconds, bytes=0, traffic=(), **given):
    own = dict.fromkeys(("idle", "outer", "searches", "calls", "heaviest"), 0)
    own |= {"visited": 10**6, "useful": 10**6, "operations": 2 * 10**6} | given
    return Step("y(i) = ...", seconds, bytes, "nest", _counts=Counts(**own, traffic=traffic), _tensor="y")


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (nest(1e-3, useful=10**4), "wasted visits"),
        (nest(1e-3, idle=10**6 - 5), "wasted visits"),
        (nest(1e-3, outer=10**7), "wasted visits"),
        (nest(1e-3, heaviest=9 * 10**5), "imbalance among threads"),
        (nest(1e-3, traffic=(Traffic("A", 16 * 10**6, 250_000, 0),)), "memory bandwidth"),
        (nest(2e-2, traffic=(Traffic("x", 2**27, 10**6, 10**6),)), "scattered reads"),
        (nest(5e-2, bytes=2**27), "memory bandwidth"),
        (nest(1e-3, operations=5 * 10**7), "arithmetic"),
        (nest(1e-6), "fixed cost"),
    ],
)
def test_the_limit_follows_the_counts(step, cause):
    found = limits.limit(step, [step], 1, MACHINE)
    assert found.cause == cause and cause in found.sentence.lower()


def test_the_model_of_the_cache_tells_streams_from_jumps():
    big, places = np.ones(2**18), rng.permutation(2**18)[: 2**14]
    for ids, low, high in ((places, 0.9, 1), (np.arange(2**14), 0, 0.05)):
        (step,) = [step for step in steps_of("y(i) = x(ids(i))", x=big, ids=ids) if step.visited]
        (own,) = [own for own in step._counts.traffic if own.tensor == "x"]
        assert low <= own.jumps / own.lines <= high and own.span == pytest.approx(8 * ids.max(), rel=0.01)


def test_the_machine_is_measured_once_and_a_damaged_file_again(monkeypatch, tmp_path):
    monkeypatch.undo()
    found, calls = machine.measured(1)[0], []
    assert found.streams[0] >= found.streams[-1] > 0 and found.arithmetic > 0 and 0 < machine.share_now() <= 1
    monkeypatch.setenv("EXPLORER_THREADS", "1")
    monkeypatch.setattr(machine, "_path", lambda _: tmp_path / "machine.json")
    shares = iter([0.2, 1, 1])
    monkeypatch.setattr(machine, "measured", lambda _: calls.append(1) or (found, next(shares)))
    for damage, measurements in ((None, 1), (None, 2), (None, 2), ('{"arithmetic": 0}', 3)):
        monkeypatch.setattr(machine, "_known", {})
        if damage:
            (tmp_path / "machine.json").write_text(damage)
        assert machine.known() == found and len(calls) == measurements  # The first was taken on a busy machine.


def candidates_for(source, **names):
    """With every step as slow as any other."""
    subject, found = measured(source, **names)
    found = {label: replace(step, seconds=1.0 * bool(label.tensor)) for label, step in found.items()}
    return subject, Finder(subject, found, subject()).all()


DISTANCES = np.where(A.toarray() > 0, A.toarray(), np.inf)
WIDE = sp.csr_array((A.data, A.indices.astype(np.int64), A.indptr.astype(np.int64)), A.shape)


@pytest.mark.broad
@pytest.mark.parametrize(
    ("source", "given", "wanted"),
    [
        (SPMV, A.tolil(), "Convert A to csr once"),
        (SPMV, A.toarray(), "Store A as csr"),
        ("y(i) = x(i(A))", np.arange(N)[::-1], "the lookup `A(i)`"),
        ("y(i) = A(i, j)", sp.csr_array(np.ones((1, 2**18))), "Share the entries of A"),
        (SPMV, WIDE, "32-bit indices"),
        (SPMV, BAND.tocsr(), "Store A as dia"),
        ("y(i) = min(j, A(i, j) + x(j))", DISTANCES, "Store A as csr with a fill of inf"),
        ("C(i, j) = A(i, j) + A(j, i)", A, "second copy of A as csc for A(j, i)"),
        ("C(i, j) = A(i, j) * x(j)", A.toarray(), "`format C: csr`"),
        ("y(i) = sum(j, (A(i, j) < x(i) * x(j)) * (A(i, j) + 0) * x(j))", A, "stored(A(i, j))"),
        ("C(i, j) = A(i, k) * A(k, j)  # A\nschedule reorder(i, j, k)", A, "Take the schedule of C out"),
    ],
)
def test_a_candidate_is_found_and_gives_the_same(source, given, wanted, monkeypatch):
    subject, found = candidates_for(source, A=given, x=x)
    monkeypatch.setattr(racing, "twice", lambda *_: WIN)
    candidate = next(own for own in found if wanted in own.text)
    advice, scope = trials.Trials(subject, subject(), 60, 0).tried(candidate), {"A": given, "x": x}
    exec(advice.setup, scope)
    assert scope.pop("A") is given  # The caller's own stays.
    results = (explorer.run(own, **{"A": given} | scope) for own in (source, advice.source))
    assert np.allclose(*(own.toarray() if sp.issparse(own) else np.asarray(own) for own in results))


@pytest.mark.parametrize(
    ("source", "setup", "reason"),
    [
        ("y(i) = x(i) * (1 + 1e-9)", "", "gives another result"),
        ("y(i) = float32(x(i))", "", "gives another result"),
        ("y(i) = x(i, i)", "", "does not apply"),
        ("y(i) = x(i) + 0 * max(j, k, l, m, sin(x(i) + x(j) + x(k) + x(l) + x(m)))", "", "cut off, as far slower"),
        ("y(i, j, k) = x(i) * x(j) * x(k)", "", "cut off, as far larger"),
        ("format y: csf; y(i, j, k) = x(i) * x(j) * x(k)", "", "cut off, as far larger"),
        ("y(i) = x(i)", "import explorer, scipy.sparse as s\nexplorer.Tensor(s.eye(9000), 'dense')", "far larger"),
    ],
)
def test_a_bad_candidate_is_dropped(source, setup, reason, monkeypatch):
    monkeypatch.setattr(racing, "twice", lambda *_: WIN)
    subject = subject_of("y(i) = x(i)", x=x)
    tried = trials.Trials(subject, subject(), 0 if "slower" in reason else 60, 0)
    assert reason in tried.tried(Candidate("", "", 1, lambda _: source, setup))


@pytest.fixture
def costing(monkeypatch):
    """Makes calls that move an imaginary clock on by the next of their times."""
    now = [0.0]
    monkeypatch.setattr(racing, "clock", lambda: now[0])

    def call(times, result=1.0):
        turns = count()
        return lambda: now.__setitem__(0, now[0] + times[min(next(turns), len(times) - 1)]) or {"y": result}

    return call


@pytest.mark.parametrize(
    ("old", "new", "speedup"),
    [
        ([0.01], [0.005], 2),
        ([0.01], [0.009], None),
        ([0.04, 0.04, 0.01], [0.01], None),  # The machine was busy during the first race.
        ([0.01, 0.05], [0.01], None),  # The median alone would be fooled.
        ([0.04, 0.04, 0.015], [0.01], 1.5),
    ],
)
def test_a_win_is_by_a_fifth_twice(costing, old, new, speedup):
    outcome = racing.twice(costing(old), costing(new))
    assert outcome.wins == bool(speedup) and (not speedup or outcome.speedup == pytest.approx(speedup))


def test_the_tuner_looks_again(costing):
    seconds = {"": 0.038, "lucky": 0.01, "wrong": 0.001, "good": 0.02}
    calls = {"": costing([0.01]), "lucky": costing([0.01]), "wrong": costing([0.001], 2.0)}
    assert tuner.second_look(seconds, calls, [""]) == ("", pytest.approx({"": 0.01, "lucky": 0.01, "wrong": 0.001}))
    assert tuner.second_look(seconds, calls | {"good": costing([0.005])}, [""])[0] == "good"


def test_agreement_is_strict_across_formats():
    def same(a, b):
        return agreement.same({"y": as_operand("y", a)}, {"y": as_operand("y", b)})

    dense = A.toarray()
    dense[0, :3] = np.inf, np.nan, 1e12
    assert same(dense, sp.csc_array(dense)) and same(sp.csc_array(dense), sp.csr_array(dense * (1 + 1e-14)))
    for place, value in (((0, 0), 1e300), ((0, 1), 0), ((5, 5), 1e-6)):
        other = dense.copy()
        other[place] = value
        assert not any(same(own(dense), sp.coo_array(other)) for own in (np.asarray, sp.csr_array))
    assert not same(np.array([2**60]), np.array([2**60 + 1]))
    assert not same(explorer.Tensor(A, "csr", np.inf), A)


@pytest.mark.parametrize(
    ("source", "part", "expected"),
    [
        ("C(i, j) = X(i, k) * X(k, j); s = C(i, j)", parts.Rows(0, 5, 70, "i"), X[:5] @ X),
        ("y(i) = x(i(3, 103, 2)) * x(i + k); range k: 2", parts.Rows(0, 4, 50, "i"), x[3:11:2] * (x[:4] + x[1:5])),
        ("for t in range(2, 9): x(i) += t", parts.Rows(0, 3, N, "i"), np.r_[x[:3] + 2, x[3:]]),
        ("for t in range(9, 0, -2): x(i) += t", parts.Turns(0, 2, 5), x + 16),
        ("while x(0) > 0: x(i) += 1", parts.Turns(1, 3, 0), x + 3),
    ],
)
def test_a_part_is_the_start_of_the_whole(source, part, expected):
    (result,) = replace(subject_of(source, X=X, x=x), part=part)().values()
    assert np.allclose(result, expected)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("y(i) = max(j, sin(u(i) + u(j)))", "of the 300,000 values of i"),
        ("for t in range(10**9): x(i) = sin(x(i))", "scaled up to all 1,000,000,000"),
        ("while x(0) < 9: x(i) = sin(x(i))", "of that part alone"),
    ],
)
def test_a_run_of_hours_is_profiled_in_part(source, said, monkeypatch):
    monkeypatch.setattr(trials.Trials, "run", lambda *_: [])
    report = explorer.profile(source, 0.5, u=np.ones(300_000), x=x)
    assert said in str(report) and "only a part" in str(report)
    assert sum(step.seconds for step in report.steps) == pytest.approx(report.seconds)
    assert report.seconds > 10 or "while" in source


def test_advice_shows_only_if_it_wins(monkeypatch):
    monkeypatch.setattr(Finder, "all", lambda self: list(self._hoisted()))
    monkeypatch.setattr(subjects, "brief", lambda whole, *_: whole)
    held = A.todok()
    for outcome in (WIN, WIN._replace(speedup=1.1)):
        monkeypatch.setattr(racing, "twice", lambda *_, outcome=outcome: outcome)
        report = explorer.profile(SPMV, 60, A=held, x=x)
        assert [own.speedup for own in report.advice] == [2.0] * outcome.wins
        assert ("Nothing found" in str(report)) != outcome.wins and report.limit in str(report)


def test_a_statement_whose_last_step_has_no_loops_gets_candidates():
    _, found = candidates_for("t = sum(i, j, A(i, j) * x(i) * x(j)) / 6", A=A, x=x)
    assert any("reorder(j, i)" in own.text for own in found)


def test_an_interrupt_leaves_nothing_behind(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(agreement, "same", interrupt)
    monkeypatch.setattr(Finder, "all", lambda self: list(self._hoisted()))
    before = {own for own in threading.enumerate() if not own.daemon}
    with pytest.raises(KeyboardInterrupt):
        explorer.profile(SPMV, 60, A=A.todok(), x=x)
    assert {own for own in threading.enumerate() if not own.daemon} == before
    assert np.allclose(explorer.run(SPMV, A=A, x=x), A @ x)


@pytest.mark.parametrize("verb", [explorer.profile, explorer.tune])
def test_mistakes(verb):
    with pytest.raises(TensorError, match="this program is for emulator"):
        verb(f"device emulator; {SPMV}", A=A, x=x)
    with pytest.raises(TensorError, match="time budget"):
        verb(SPMV, -1, A=A, x=x)
    with pytest.raises(TensorError, match="x"):
        verb(SPMV, A=A)
