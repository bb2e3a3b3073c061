"""Loops, and work across statements, under each flag of the magic and in the explorer."""

import _thread
import threading

import ipywidgets as widgets
import numpy as np
import pytest
from driving import choose, click, copied, error, explored, find, text, type_in, view
from IPython.utils.capture import capture_output
from looping import CASES, x

import explorer
from explorer import TensorError
from explorer.notebook import completion, evaluation

each_case = pytest.mark.parametrize("name", CASES)
IDLE = {"no turns"}  # in which no statement runs


def run(shell, name, flags="", source=None):
    shell.user_ns.update(CASES[name].names, np=np)
    with capture_output() as captured:
        shell.run_cell_magic("tensor", flags, source or CASES[name].source)
    return [output.data for output in captured.outputs]


def assert_assigned(shell, name):
    for result, expected in CASES[name].expected.items():
        np.testing.assert_allclose(shell.user_ns[result], expected)


@pytest.mark.broad
@each_case
@pytest.mark.parametrize("flags", ["", "--only-returned", "--no-check --static"])
def test_a_cell_assigns_its_results(shell, name, flags):
    (card,) = run(shell, name, f"{flags} --show walk,code,plan,storage,numpy")
    assert_assigned(shell, name)
    assert card["text/plain"][0] == ("–" if name in IDLE or "--no-check" in flags else "✓")
    assert not {"t", "a"} & shell.user_ns.keys() and not [key for key in shell.user_ns if " " in key]


def test_only_returned_makes_and_assigns_nothing_else(shell):
    (card,) = run(shell, "inlined", "--only-returned --show plan")
    assert not {"G", "unread"} & shell.user_ns.keys()
    assert "G is computed inside it" in card["text/plain"] and "not computed, since nothing" in card["text/plain"]
    run(shell, "inlined")
    assert {"G", "unread"} <= shell.user_ns.keys()


@pytest.mark.parametrize("flags", ["", "--explore"])
def test_only_returned_needs_a_return_line(shell, flags):
    with pytest.raises(TensorError, match="needs a return line"):
        run(shell, "inlined", f"--only-returned {flags}", "y(i) = x(i)")


def test_what_no_turn_made_is_noted_or_refused(shell):
    source = "s = 0\nfor t in range(n):\n    y(i) = x(i)"
    (card,) = run(shell, "no turns", source=source)
    assert "gave no value to y" in card["text/plain"] and "y" not in shell.user_ns and shell.user_ns.pop("s") == 0
    for flags, cell in (("", f"{source}\nreturn y"), ("--against x", source)):
        with pytest.raises(TensorError, match="y has no value"):
            run(shell, "no turns", flags, cell)
    with pytest.raises(TensorError, match="y has no value"):
        shell.run_line_magic("tensor", "-q s = 0; for t in range(n): y(i) = x(i)")
    assert "s" not in shell.user_ns


def test_an_error_at_a_late_turn_assigns_nothing(shell):
    with pytest.raises(TensorError, match="turn 10"):
        run(shell, "nested", source="s = 0\nfor t in range(20):\n    x(t) = 2")
    assert "s" not in shell.user_ns and shell.user_ns["x"] is x and x.max() < 1


def test_an_interrupt_assigns_nothing(shell):
    source = "u = 0.0\nwhile u < n:\n    u = abs(1 - u)"
    shell.user_ns["n"] = 1
    run(shell, "nested", source=source)
    shell.user_ns.update(u="untouched", n=9)
    (timer := threading.Timer(0.5, _thread.interrupt_main)).start()
    with pytest.raises(KeyboardInterrupt):
        run(shell, "nested", source=source)
    timer.join()
    assert shell.user_ns["u"] == "untouched"


def test_a_cell_may_be_indented_as_a_whole(shell):
    run(shell, "nested", source="  s = 1\n  for t in range(3):\n      s *= 2\n  s += 1")
    assert shell.user_ns["s"] == 9


def test_against_takes_the_first_output_of_a_loop(shell):
    (card,) = run(shell, "cg", '--against "np.linalg.solve(A.toarray(), b)"')
    assert card["text/plain"].startswith("✓") and "matches np.linalg.solve" in card["text/plain"]
    with pytest.raises(TensorError, match="your expression gives"):
        run(shell, "cg", "--against b")


@each_case
@pytest.mark.slow
def test_time_races_the_whole_loop(shell, name):
    (report,) = run(shell, name, "-q --time")
    assert "both give the same result" in report["text/plain"]
    assert ("for " in report["text/plain"].partition("\n")[2] or "while " in report["text/plain"]) == (
        name != "inlined"
    )
    assert_assigned(shell, name)


def test_the_timed_call_makes_all_that_the_cell_does():
    source, names, _ = CASES["inlined"]
    for only, count in ((False, 3), (True, 1)):
        card = evaluation.evaluate(source, names, evaluation.Settings(max_steps=0, only_returned=only))
        assert len(evaluation.caller(card, names)()) == count


@pytest.mark.broad
@pytest.mark.parametrize(("name", "operand"), [("cg", "A: csc"), ("bfs", "A: dcsr"), ("no turns", "x: s")])
def test_versus(shell, name, operand):
    (shown,) = run(shell, name, f'--versus "format {operand}"')
    assert shown["text/html"].count("data-card") == 2 and ("traced turns" in shown["text/plain"]) == (name not in IDLE)
    assert_assigned(shell, name)


@pytest.mark.parametrize("name", ["cg", "bfs", "nested", "sliding", "inlined"])
def test_a_tuned_program_gives_the_same(name):
    source, names, expected = CASES[name]
    results = explorer.run(explorer.tune(source, 0.05, **names).source, **names)
    np.testing.assert_allclose(results[0], next(iter(expected.values())))


@pytest.mark.parametrize("ending", ["html", "png", "gif"])
def test_save(shell, tmp_path, ending):
    run(shell, "nested", f"--save {tmp_path}/walk.{ending}")
    assert (tmp_path / f"walk.{ending}").stat().st_size > 1000
    if ending != "html":
        with pytest.raises(TensorError, match="no walk to draw"):
            run(shell, "no turns", f"--save {tmp_path}/none.{ending}")


@each_case
@pytest.mark.slow
def test_the_explorer_opens_and_compares(name):
    widget = explorer.explore(CASES[name].source, **CASES[name].names)
    click(widget, "Compare")
    choose(widget, "A" if "A" in CASES[name].names else "x", "csc" if "A" in CASES[name].names else "s")
    assert not error(widget) and view(widget, "text/html").count("data-card") == 2


def test_a_window_that_slides_has_no_slider_and_pins_its_fellow(shell):
    shell.user_ns.update(x=x, t=2, h=np.zeros(3))
    widget = explored(shell, "", "for t in range(3):\n    h(t) = x(i(t, t + 4)) * x(i(0, 4))")
    sliding, fellow = find(widget, widgets.IntRangeSlider)
    assert sliding.disabled and not fellow.disabled
    fellow.value = 0, 6
    assert text(widget).endswith("x(i(t, t + 4)) * x(i(2, 6))") and not error(widget)
    choose(widget, "tile i", 2)
    assert text(widget).endswith("\n    schedule tile(i=2)") and view(widget).startswith("✓")
    type_in(widget, "for t in range(7):\n    h(t) = x(i(t, t + 4))")
    assert "turn 4" in error(widget)


def test_a_copied_loop_runs(shell):
    widget = explorer.explore()
    choose(widget, "Example", "Breadth-first search")
    with capture_output():
        assert shell.run_cell(copied(widget)).success
    assert shell.user_ns["level"].tolist() == [1, 2, 3, 2, 3, 4, 3, 4, 5]


@pytest.mark.parametrize(
    ("typed", "offered", "withheld"),
    [
        ("wh", "while", "range("),
        ("for t in range(3):\n    fo", "for", "in"),
        ("for step ", "in", "x"),
        ("for step in r", "range", "round"),
        ("for step in range(", "count", "for"),
        ("while an", "any", "while"),
        ("for step in range(3):\n    h(st", "step", "for"),
        ("for t in range(3): made(i) = x(i)\ny(i) = ma", "made", "for"),
    ],
)
def test_completion(typed, offered, withheld):
    cell = f"%%tensor\n{typed}"
    _, choices = completion.candidates(cell, cell.count("\n"), cell.rpartition("\n")[2], {"x": x, "count": 3})
    assert offered in choices and withheld not in choices
