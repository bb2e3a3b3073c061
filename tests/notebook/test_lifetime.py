"""What an explorer leaves behind, in the kernel and in the saved notebook."""

import itertools

import ipywidgets as widgets
import numpy as np
import pytest
from driving import VIEW, choose, find, open_widgets
from IPython.utils.capture import capture_output

import explorer


@pytest.fixture
def run(shell, monkeypatch):
    """Runs a cell with the metadata that a host sends, and gives the number of widgets opened since the start."""
    shell.user_ns.update(x=np.arange(9.0), explorer=explorer)
    before, requests = set(open_widgets()), itertools.count()

    def run_cell(source, **metadata):
        message = {"header": {"msg_id": str(next(requests))}, "metadata": metadata}
        monkeypatch.setattr(shell, "get_parent", lambda: message, raising=False)
        with capture_output():
            shell.run_cell(source, store_history=True)
        return len(set(open_widgets()) - before)

    return run_cell


@pytest.mark.parametrize("source", ["%%tensor --explore\ny(i) = x(i(0, 5))", "explorer.explore()"])
@pytest.mark.parametrize("host", [{"cellId": "a"}, {"colab": {"cell_id": "a"}}])
def test_a_rerun_closes_what_the_cell_made_before(run, source, host):
    first = run(source, **host)
    assert 0 < first == run(source, **host) == run("1", cellId="b")
    assert run("1", **host) == 0


def test_a_deleted_cell_and_a_failed_one_leave_nothing(run):
    assert run("explorer.explore()", cellId="a")
    assert run("explorer.explore('y(i) = missing(i)')", cellId="b", deletedCells=["a"]) == 0


def test_an_explorer_stays_while_a_variable_or_another_cell_has_it(run):
    one = run("w = explorer.explore()", cellId="a")
    assert run("1", cellId="a") == run("w", cellId="b") == run("del w", cellId="c") == one
    assert run("1", cellId="b") == 0


def test_controls_are_used_again():
    widget, counts = explorer.explore(), []
    for title in ("Matrix times vector", "Strided vector") * 2:
        choose(widget, "Example", title)
        counts.append(len(open_widgets()))
    assert len(set(counts)) == 1


def test_the_last_card_is_an_output_of_its_own(shell, monkeypatch):
    outputs = []
    monkeypatch.setattr(shell.display_pub, "publish", lambda data, **options: outputs.append((data, options)))
    shell.user_ns["x"] = np.arange(9.0)
    shell.run_cell_magic("tensor", "--explore", "y(i) = x(i(0, 5))  # <b>")
    find(open_widgets()[outputs[0][0][VIEW]["model_id"]], widgets.IntRangeSlider)[0].value = (0, 7)
    _, (first, shown), (last, updated) = outputs
    assert VIEW not in first and "length 5" in first["text/plain"]
    assert updated["update"] and updated["transient"] == shown["transient"]
    assert all(part in last["text/html"] for part in ("length 7", "x(i(0, 7))  # &lt;b&gt;", "image/png"))
