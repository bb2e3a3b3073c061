"""The border between what users hold and tensors in chunks."""

import itertools
import math
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
import scipy.sparse as sp

from explorer.devices.dask import arrays, chunks
from explorer.devices.dask.arrays import Chunked, Layer, call
from explorer.devices.dask.chunks import Chunk, Declared, Kind
from explorer.errors import TensorError
from explorer.runtime.launch import rows
from explorer.runtime.runner import Runner
from explorer.storage import layouts, packed, transit
from explorer.storage.formats import COO, CSC, CSR, Format
from explorer.storage.operands import as_operand
from explorer.storage.packed import Packed


def operands(runner: Runner, names: Mapping[str, Any]) -> dict[str, Any]:
    """What the program reads of the caller's: tensors in chunks, numbers, and the traces of functions."""
    lazy = {name: own for name in runner.reads if name in names and (own := _lazy(names[name])) is not None}
    given = {name: names[name] for name in runner.reads if name in names and name not in lazy}
    filling = {name: _for_a_fill(names[name]) for name in runner.program.fill_reads if name in names}
    functions = {own.name: names[own.name] for own in runner.calls.values()}
    found: dict[str, Any] = runner.operands(filling | given | functions)
    for name in (name for name in runner.reads if name in lazy or name in found):
        try:
            if name in lazy:
                found[name] = _directed(name, _declared(name, lazy[name]), runner, filling)
            elif isinstance(found[name], np.ndarray | Packed):
                found[name] = held(name, rows.checked(name, found[name]))  # type: ignore[arg-type]
        except TensorError as error:
            raise error._at(runner.reads[name]) from None
    return found


def _for_a_fill(value: Any) -> Any:
    """A fill is a constant of the kernel, so a lazy number in it is computed. Of an array it takes only a size."""
    if (lazy := _lazy(value)) is None:
        return value
    return np.broadcast_to(False, lazy.shape) if lazy.ndim else lazy.compute()


def _lazy(value: Any) -> da.Array | None:
    if (xarray := sys.modules.get("xarray")) and isinstance(value, xarray.DataArray | xarray.Variable):
        value = value.data
    return value if isinstance(value, da.Array) else None


def held(name: str, chunk: Chunk) -> Chunked:
    """An operand in memory, as one chunk. The graph has a copy, since the caller may change it before it is read."""
    if isinstance(chunk, Packed):
        chunk = packed.copied(chunk)
        data = [chunk.values, *(own for level in chunk.levels for own in (level.pos, level.crd))]
    else:
        data = [chunk := chunk.copy("K")]
    kind = Kind.of(chunk)
    layer = Layer(name, "held", chunk.shape, repr(kind), data)
    return replace(layer.array([(0, size) for size in chunk.shape], kind, {(0,) * chunk.ndim: chunk}), local=chunk)


def chunked(name: str, value: Any) -> Chunked:
    return value if isinstance(value, Chunked) else held(name, np.asarray(value))


def _declared(name: str, array: da.Array) -> Chunked:
    if any(map(math.isnan, array.shape)):
        fix = f"Call {name}.compute_chunk_sizes() first."
        raise TensorError(f"The sizes of the chunks of {name} are not known.", fix=fix)
    if sp.issparse(meta := array._meta) and meta.ndim != array.ndim:
        meta = sp.coo_array((0,) * array.ndim, dtype=array.dtype)
    transit.keep_fills(meta)
    sample = as_operand(name, meta if array.ndim else np.zeros((), array.dtype))
    kind = Kind.of(sample).plain if isinstance(sample, Packed) else Kind.dense(np.result_type(sample), array.ndim)
    edges = tuple(tuple(itertools.accumulate(map(int, sizes), initial=0)) for sizes in array.chunks)
    return Chunked(array, edges, kind, Declared(name, array.dtype, kind.fill, kind))


def _directed(name: str, array: Chunked, runner: Runner, numbers: Mapping[str, Any]) -> Chunked:
    """With the format and the fill that the program's lines give it."""
    if name not in runner.formats and name not in runner.fills:
        return array
    kind, (asked, fill) = array.kind, runner.directions(name, arrays.stand_in(array), numbers)
    if (format := asked or kind.format)._layout:
        format._layout.require_fit(array.shape)
    if fill is not None:
        kind = kind._replace(fill=kind.dtype.type(fill) if fill else 0)
        assert array.declared
        if not kind.format.is_dense:
            array = replace(array, kind=kind, declared=array.declared._replace(kind=kind))
    return formatted(name, array, Kind(kind.dtype, format, 0 if format.is_dense else kind.fill))


def formatted(name: str, array: Chunked, kind: Kind) -> Chunked:
    """Where a format stores whole rows or blocks, no chunk may end inside one."""
    if repr(array.kind) == repr(kind) or (
        kind.format.is_dense and array.kind.format.is_dense and kind.dtype == array.kind.dtype
    ):
        return array
    array = arrays.rechunked(name, array, aligned_edges(array.edges, kind))
    return arrays.mapped(name, array, kind, chunks.converted, kind)


def aligned_edges(edges: tuple[arrays.Edges, ...], kind: Kind) -> tuple[arrays.Edges, ...]:
    format, units = kind.format, [1] * len(edges)
    if isinstance(format._layout, layouts.Blocks):
        units = [format._layout.height, format._layout.width]
    elif kind.pads and not format._layout:
        levels = reversed(list(zip(format._kinds, format.modes, strict=True)))
        for _, mode in itertools.takewhile(lambda level: level[0].full, levels):
            units[mode] = max(edges[mode][-1], 1)
    return tuple(
        own if unit == 1 else (0, *sorted({edge - edge % unit for edge in own} - {0, own[-1]}), own[-1])
        for own, unit in zip(edges, units, strict=True)
    )


def result(name: str, value: Any, asked: Format | None) -> da.Array:
    """A value as users get it. `asked` is the format that a line names, which its chunks have if SciPy does."""
    array = chunked(name, value)
    if array.kind.format.is_dense:
        return array.lazy
    is_matrix = len(array.shape) == 2 and array.kind.fill == 0
    format = (asked if asked in (CSC, COO) else CSR) if is_matrix else None
    layer = Layer(name, array.token, "result", str(format))
    nodes = {at: call(chunks.exported, layer.chunk(array, at), format) for at in arrays.places(array.edges)}
    return layer.lazy(
        array.edges, nodes, chunks.exported(chunks.blank((0,) * len(array.shape), array.kind.plain), format)
    )
