"""A program with loops as a Python loop over SciPy or NumPy, for timing."""

import ast
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from explorer.inspect.records import Execution
from explorer.notebook.baselines import DENSE_COST, PRELUDE, Baseline, for_scipy
from explorer.reference import layouts, loops, source
from explorer.reference.axes import densified
from explorer.reference.compare import compare_with
from explorer.reference.idioms import NoIdiom, idiom
from explorer.reference.numbers import Inputs, variable
from explorer.reference.tree import Meaning
from explorer.runtime.runner import load
from explorer.storage.packed import Packed

_PATIENCE = 5.0  # seconds for one run, since a loop that rounds otherwise may never end
_CELLS = 2**27  # of the dense copies


def loop_baseline(execution: Execution, names: Mapping[str, Any]) -> Baseline | None:
    """The first of SciPy's idioms and the reference's dense source that gives the program's outputs."""
    given = load(execution.program.source, names).operands(names)
    operands = {name: layouts.plain(operand) for name, operand in given.items()}
    sparse = {name: operand for name, operand in operands.items() if isinstance(operand, Packed)}
    dense: list[source.Source] = []

    def plain(meaning: Meaning, inputs: Inputs) -> str:
        dense.append(source.written(meaning, inputs))
        if dense[-1].cost > DENSE_COST:
            raise NoIdiom
        return loops.dense(meaning, inputs)

    def idiomatic(meaning: Meaning, inputs: Inputs) -> str:
        try:
            return idiom(meaning)
        except NoIdiom:
            if any(isinstance(operand, Packed) for operand in inputs.values()):
                raise
            return plain(meaning, inputs)

    def functions() -> dict[str, Any]:
        return {name: own.function for written in dense for name, own in written.functions.items()}

    with suppress(NoIdiom):
        text = loops.program(execution, idiomatic)
        held = {variable(name): for_scipy(operand) for name, operand in operands.items()}
        if found := _verified("SciPy" if sparse else "NumPy", text, held | functions(), execution):
            return found
    with suppress(NoIdiom):
        text = loops.program(execution, plain)
        if sum(math.prod(operand.shape) for operand in sparse.values()) <= _CELLS:
            held = {
                variable(name): densified(sparse[name]) if name in sparse else own for name, own in operands.items()
            }
            masks = {mask: name for written in dense for name, mask in written.masks.items() if name in sparse}
            held |= {mask: densified(sparse[name], presence=True) for mask, name in masks.items()}
            return _verified("dense NumPy" if sparse else "NumPy", text, held | functions(), execution)
    return None


def _verified(name: str, text: str, operands: Mapping[str, Any], execution: Execution) -> Baseline | None:
    """The source is made from the syntax tree, so it holds only identifiers and numbers."""
    deadline = time.perf_counter() + _PATIENCE

    def watch() -> None:
        if time.perf_counter() > deadline:
            raise TimeoutError

    @np.errstate(all="ignore")
    def run(code: Any) -> dict[str, Any]:
        exec(code, scope := {**PRELUDE, **operands, "watch the time": watch})
        return scope

    try:
        made, code = run(_watched(text)), compile(text, "<baseline>", "exec")
        results = [own for own in execution.program.outputs if own in execution.results]
        agrees = all(compare_with(execution.results[own], made[variable(own)]).ok for own in results)
    except Exception:  # SciPy refuses many things, each in its own way; any refusal means "no such baseline".
        return None
    return Baseline(name, text, lambda: run(code)) if agrees and results else None


def _watched(text: str) -> Any:
    """The code, with a look at the time in every turn."""
    tree = ast.parse(text)
    for loop in [node for node in ast.walk(tree) if isinstance(node, ast.For | ast.While)]:
        loop.body.insert(0, ast.Expr(ast.Call(ast.Name("watch the time", ast.Load()), [], [])))
    return compile(ast.fix_missing_locations(tree), "<baseline>", "exec")
