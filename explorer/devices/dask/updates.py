"""Stages that change a part of a tensor: updates and scatters."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from explorer.devices.dask import arrays, chunks, grid, landing, stages
from explorer.devices.dask.arrays import Chunked, Edges, Node, call
from explorer.devices.dask.chunks import Kind, Shape
from explorer.devices.dask.merging import Fold
from explorer.devices.dask.setting import Setting, Spans, hull
from explorer.devices.dask.stages import Stage
from explorer.language.typing import typed


def stage_of(
    setting: Setting, statement: typed.Statement, old: Chunked | None, uncut: dict[str, str], cut: Sequence[str] = ()
) -> Stage:
    """The reduced indices that are `cut` get their values from the caller."""
    roots = [statement.expr, *typed.children(statement.target)]
    inner = {
        index: "it is reduced inside" for root in roots for index in typed.reduced_indices(root) if index not in cut
    }
    uncut = inner | grid.scanned(*roots) | uncut
    cuts = stages.planned_grid(setting, statement.target.path, roots, uncut, None, old.edges if old else None)
    fill = statement.fill.value if statement.fill and statement.fill.value else 0
    return Stage(setting, statement, cuts, Kind(statement.target.dtype, statement.format, fill), [statement.expr])


def written(stage: Stage, shape: Shape, indices: Sequence[str]) -> list[tuple[Spans, list[range]]]:
    """Each block that writes something, and the coordinates between which it does."""
    path, setting = stage.statement.target.path, stage.setting
    found = ((spans, [hull([own]) for own in setting.reaches(path, shape, spans)]) for spans in stage.spans(indices))
    return [(spans, parts) for spans, parts in found if all(parts) and all(spans[index] for index in indices)]


def start_of(stage: Stage, old: Chunked | None, part: Sequence[range]) -> Node:
    """The old values in a chunk of the result."""
    if old is None:
        return call(chunks.blank, tuple(map(len, part)), stage.kind)
    node, drops = stage.layer.window(old, part), stage.statement.fill is not None
    return call(chunks.converted, node, stage.kind, drops) if drops or repr(old.kind) != repr(stage.kind) else node


def updated(setting: Setting, statement: typed.Statement) -> Chunked:
    """A block whose terms scatter over several chunks runs once for each, and drops those that land elsewhere."""
    path, adds = statement.target.path, statement.operator != "="
    old = setting.arrays[path.tensor]
    stage = stage_of(setting, statement, old, {})
    scatters = [bool(axis.computed or (axis.repeats and not axis.lookup)) for axis in path.axes]
    stage.picked = frozenset(mode for mode, own in enumerate(old.edges) if scatters[mode] and arrays.is_cut(own))
    every = [own for own in written(stage, old.shape, path.indices) if not (adds and stage.is_idle(own[0]))]
    edges = [
        own if scatters[mode] else stages.result_edges(own[-1], own, (parts[mode] for _, parts in every))
        for mode, own in enumerate(old.edges)
    ]
    for spans, parts in every:
        owners = (
            landing.chunks_of(setting, axis, own, spans)
            if axis.computed
            else [at for at, _ in arrays.touched(own, part)]
            for axis, own, part in zip(path.axes, edges, parts, strict=True)
        )
        for place in itertools.product(*owners):
            stage.add(spans, place, arrays.spans(edges, place))
    work, nodes = stage.by_place(), dict[Shape, Node]()
    in_trees = adds and statement.fill is None
    for place in arrays.places(edges):
        part, blocks = arrays.spans(edges, place), work.get(place, [])
        node = start_of(stage, old, part)
        if in_trees and len(blocks) > 1:
            starts = [node, *[start_of(stage, None, part)] * (len(blocks) - 1)]
            node = stage.tree(Fold("+", stage.kind.dtype), list(map(stage.task, blocks, starts)))
        else:
            for number, at in enumerate(blocks):
                node = stage.task(at, stage.layer.named("step", node) if number else node)
        nodes[place] = node
    if (most := max(map(len, work.values()), default=0)) > 1:
        stage.notes.append(
            f"up to {most:,} blocks land in one chunk, {'and a tree adds them' if in_trees else 'in turn'}"
        )
    note_merged(stage, old.edges, edges)
    return stage.done(edges, nodes)


def note_merged(stage: Stage, old: Sequence[Edges], new: Sequence[Edges]) -> None:
    for mode in (mode for mode, (own, other) in enumerate(zip(old, new, strict=True)) if set(own) - set(other)):
        stage.notes.append(f"{stage.name} is rechunked in mode {mode}, where a block would write to several chunks")


def sorting(setting: Setting, statement: typed.Statement) -> dict[str, np.ndarray]:
    """For each index set on the left that jumps between chunks, an order of its index that takes a chunk at a time."""
    path, found = statement.target.path, {}
    modes = list(zip(path.axes, setting.arrays[path.tensor].edges, strict=True))
    for index in dict.fromkeys(axis.indices[0] for axis in path.axes if axis.lookup):
        users = [(axis, edges) for axis, edges in modes if index in axis.indices]
        if any(axis.computed or len(axis.terms) > 1 for axis, _ in users):
            continue
        coords = [coordinates(setting, axis) for axis, _ in users]
        owners = [np.searchsorted(edges, own, "right") for own, (_, edges) in zip(coords, users, strict=True)]
        if (np.diff(order := np.lexsort([coords[0], *owners[::-1]])) < 0).any() and any(np.ptp(own) for own in owners):
            found[index] = order
    return found


def coordinates(setting: Setting, axis: typed.Axis) -> np.ndarray:
    """Of an axis with one index."""
    if axis.lookup:
        return setting.binding.lookups[axis.lookup]
    ((index, step),) = setting.steps(axis)
    return setting.number(axis.offset) + step * np.arange(setting.extents[index])


def reordered(setting: Setting, path: typed.Path, orders: dict[str, np.ndarray]) -> typed.Path:
    def axis(old: typed.Axis) -> typed.Axis:
        if len(old.indices) != 1 or (index := old.indices[0]) not in orders:
            return old
        members = coordinates(setting, old)[orders[index]]
        setting.binding.lookups[name := setting.fresh(f"{index}_sorted")] = members
        return typed.Axis(((index, 1),), lookup=name, text=f"{index}({name})")

    return replace(path, axes=tuple(map(axis, path.axes)))
