"""Records of runs that never happened, so that the check can be shown results that no kernel would give."""

from unittest import mock

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from explorer.inspect.records import Execution, Outcome
from explorer.language.syntax.context import Known
from explorer.language.syntax.parser import parse
from explorer.reference import dense, points, scatter
from explorer.reference.axes import densified
from explorer.reference.compare import compare
from explorer.storage.operands import as_operand, checked
from explorer.storage.packed import Packed


def held(value):
    return checked("value", as_operand("value", value))


def execution(source, result, **names):
    """An input's fill line is not applied: pass a tensor that has the fill."""
    functions = {name: value for name, value in names.items() if callable(value)}
    inputs = {name: held(value) for name, value in names.items() if name not in functions}
    arrays = frozenset(name for name, value in inputs.items() if getattr(value, "shape", ()))
    program = parse(source, Known(arrays, frozenset(functions), frozenset(inputs) - arrays))
    statement = program.statements[0]
    inputs = {name: value for name, value in inputs.items() if name in statement.reads}
    functions = {name: value for name, value in functions.items() if name in statement.calls}
    outcome = Outcome(statement, inputs, held(result), "", "", (), functions)
    return Execution(program, (outcome,), {statement.target.name: outcome.result}, "", "", 0, 0)


def verdict(source, result, **names):
    return compare(execution(source, result, **names))


def verdicts(source, result, **names):
    """As the check is, and as it is on large data: with no dense evaluation, and by the stored entries."""
    yield verdict(source, result, **names)
    with mock.patch.object(dense, "AFFORDABLE", -1):
        yield verdict(source, result, **names)
        with mock.patch.object(points, "FEW_TERMS", 0), mock.patch.object(scatter, "_FEW", 0):
            yield verdict(source, result, **names)


def passes(source, result, **names):
    for found in list(verdicts(source, result, **names)):
        assert found.ok, f"{found.mismatch}\n{found.numpy}"
        assert found.checked == found.total, found.notes
    return True


def fails(source, result, **names):
    return not any(found.ok for found in list(verdicts(source, result, **names)))


def shown(source, result, **names):
    """What the NumPy source gives when a user runs it."""
    run = execution(source, result, **names)
    (outcome,) = run.outcomes
    scope = {name: densified(v) if isinstance(v, Packed) else v for name, v in outcome.inputs.items()}
    scope |= {"np": np, "sliding_window_view": sliding_window_view, **outcome.functions}
    with np.errstate(all="ignore"):
        exec(compare(run).numpy, scope)
    return scope[outcome.statement.target.name]
