"""The copies that a call makes of the caller's operands, before and beside the steps of its plans."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from explorer.compiler.plan.steps import Copy, Need
from explorer.runtime.launch import rows
from explorer.runtime.machine.cells import Cell
from explorer.runtime.program import nodes
from explorer.runtime.program.compiled import Compiled
from explorer.runtime.runner import Runner
from explorer.storage.formats import COO, CSC, CSR
from explorer.storage.operands import Holder
from explorer.storage.packed import Operand, Packed, format_of


class Copied(NamedTuple):
    name: str
    text: str
    bytes: int


class Intake(NamedTuple):
    operands: dict[str, Operand]
    copies: list[Copied]


def arrays_of(operand: Any) -> list[np.ndarray]:
    if isinstance(operand, Packed):
        return [operand.values, *(a for level in operand.levels for a in (level.pos, level.crd) if a is not None)]
    return [operand] if isinstance(operand, np.ndarray) else []


def size_of(operand: Any) -> int:
    return sum(array.nbytes for array in arrays_of(operand))


def with_copies(runner: Runner, names: Mapping[str, Any]) -> Intake:
    steps: list[tuple[str, Any, Any, bool]] = []
    operands = runner.operands(names, lambda *step: steps.append(step))
    return Intake(operands, [found for step in steps if (found := copied(runner, *step))])


def copied(runner: Runner, name: str, given: Any, made: Any, directed: bool) -> Copied | None:
    """What `Runner.operands` has copied in one of its steps, if anything."""
    if (not directed and isinstance(given, Holder | Packed)) or given is made or not arrays_of(made):
        return None
    old = arrays_of(given) if directed else _own_arrays(given)
    new = [
        array
        for array in arrays_of(made)
        if _is_numpys(array) and not any(np.may_share_memory(array, own) for own in old)
    ]
    # Of a COO or DIA matrix that is read in place, a few words are new too.
    if not any(array.size > 2 or array is arrays_of(made)[0] for array in new if array.size):
        return None
    if not directed and getattr(given, "format", None) == "dia" and not any(array is made.values for array in new):
        return None
    return Copied(name, _told(runner, name, given, made, directed), sum(array.nbytes for array in new))


def _told(runner: Runner, name: str, given: Any, made: Any, directed: bool) -> str:
    format = format_of(made)
    if directed:
        why = "as its format line asks" if name in runner.formats else "since a loop updates it"
        return f"{name} is converted from {format_of(given)} to {format}, {why}"
    if sp.issparse(given) and not str(format).startswith(given.format):
        return f"{name} is converted from SciPy's {given.format} to {format}"
    if (dtype := getattr(given, "dtype", None)) != made.dtype and isinstance(dtype, np.dtype):
        return f"{name} is copied from {dtype} to {made.dtype}"
    if sp.issparse(given):
        return f"{name} is copied, " + (
            "to sort its entries and add up repeats"
            if given.format == "coo" and not np.may_share_memory(given.data, made.values)
            else "to make its arrays contiguous and its indices of one width"
        )
    if isinstance(given, np.ndarray):
        return f"{name} is copied, to align it"
    return f"{name} is copied from a {type(given).__name__} into " + ("an array" if format.is_dense else str(format))


def _own_arrays(value: Any) -> list[np.ndarray]:
    """Those of the caller's that a kernel could read in place. No foreign object is asked to compute them again."""
    if type(value).__module__.partition(".")[0] == "pandas":
        return [np.asarray(value)]
    own = getattr(value, "__dict__", {}).values()
    parts = [value, *own, *(getattr(value, part, None) for part in ("data", "indices", "indptr", "coords"))]
    found = (own for part in parts for own in (part if isinstance(part, tuple) and part is not value else [part]))
    return [array for array in found if isinstance(array, np.ndarray)]


def _is_numpys(array: np.ndarray) -> bool:
    """Whether NumPy allocated its memory, and not another library that lends it."""
    return _is_numpys(array.base) if isinstance(array.base, np.ndarray) else array.base is None


def sorted_copies(compiled: Compiled, operands: Mapping[str, Operand]) -> Iterator[Copied]:
    """The borrowed matrices that a run would find out of order. It then sorts every one that is."""
    unsorted = [name for name, operand in operands.items() if is_unsorted(operand)]
    if not _needs_order(compiled).isdisjoint(unsorted):
        yield from (sorting(name, operands[name]) for name in unsorted)


def sorting(name: str, operand: Operand) -> Copied:
    return Copied(name, f"{name} is copied, to sort its indices and add up repeats", size_of(operand))


def is_unsorted(operand: Operand) -> bool:
    try:
        if isinstance(operand, Packed) and not operand.checked:
            rows.validated(operand)
    except rows.Disorder:
        return True
    return False


def _needs_order(compiled: Compiled) -> set[str]:
    found = set(compiled.program.to_validate)
    for node in nodes.statements(compiled.body):
        if not node.prepared:
            found.update(node.reads)
            continue
        found.update(step.source for step in node.prepared.plan.steps if isinstance(step, Copy))
        checks = (check for step in node.prepared.plan.loops for check in step.validations.items())
        found.update(path.tensor for path, own in checks if Need.SORTED in own.need or own.when == "beforehand")
    return found


def unshared(compiled: Compiled, given: Intake | None) -> Iterator[str]:
    """The results that have another tensor's pattern, and may not go on sharing it, since someone could change it."""
    patterns = {task.completes.result: task for task in compiled.tasks if task.completes and task.launch}

    def origin(cell: Cell) -> Cell:
        task = patterns.get(cell)
        path = task and task.launch and task.launch.step.writer.pattern
        source = task.completes.operands.get(path.tensor) if task and task.completes and path else None
        return origin(source) if source else cell

    for name, (cell, _) in compiled.results.items() if given else ():
        if (first := origin(cell)) is not cell:
            indices = arrays_of(given.operands.get(first.name))[1:] if given and first.borrowed else None
            if indices is None or any(array.flags.writeable for array in indices) or _is_scipys(cell.like):
                yield name


def _is_scipys(like: Packed) -> bool:
    return not like.is_filled and like.format in (CSR, CSC, COO)
