"""Brings parts of a statement's operands and result to the client, for the check."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from explorer.devices.dask import arrays, border, chunks
from explorer.devices.dask.arrays import Chunked, Layer, call
from explorer.devices.dask.program import Step
from explorer.devices.showing import Patchy, Region, TooMuch
from explorer.storage import memory
from explorer.storage.formats import parse_format

BUDGET = 2**27  # bytes that one fetch may bring
_PROBES = 3  # chunks of a sparse operand that are weighed first


def placeholder(value: Any) -> Any:
    """It has the type of the value, and none of its entries."""
    if not isinstance(value, Chunked):
        return value
    if not value.shape:
        return value.kind.dtype.type(0)
    if value.kind.format.is_dense:
        return Patchy.of(value.shape, value.kind.dtype, ())
    return chunks.blank(value.shape, value.kind._replace(format=parse_format("coo", len(value.shape))))


@dataclass(frozen=True)
class Sampler:
    step: Step

    @property
    def known(self) -> Mapping[str, Any]:
        return self.step.sets

    @property
    def numbers(self) -> list[str]:
        return [name for name, own in self.step.inputs.items() if isinstance(own, Chunked) and not own.shape]

    @cached_property
    def _result(self) -> Chunked:
        return border.chunked(self.step.statement.target.name, self.step.result)

    @property
    def count(self) -> int:
        return math.prod(len(own) - 1 for own in self._result.edges)

    @property
    def boxes(self) -> list[tuple[range, ...]]:
        edges, last = self._result.edges, self.step.stages[-1:]
        worked = sorted({block.place for stage in last if stage.result.edges == edges for block in stage.blocks})
        return [box for place in worked or arrays.places(edges) if all(box := arrays.spans(edges, place))]

    def fetch(self, wanted: Sequence[tuple[str | None, Region]]) -> list[Any]:
        parts = [(self._result if name is None else self.step.inputs[name], region) for name, region in wanted]
        if (times := _weight(parts) / BUDGET) > 1 or not memory.fits(int(4 * times * BUDGET)):
            raise TooMuch(max(times, 2))
        layer = _layer("sample", parts)
        nodes = [layer.window(array, region) for array, region in parts]
        kind = self._result.kind
        if kind.pads and (kind.fill != 0 or self.step.statement.fill):  # Whole rows or blocks hold the fill.
            nodes = [
                call(chunks.converted, node, kind.plain, True) if name is None else node
                for (name, _), node in zip(wanted, nodes, strict=True)
            ]
        return layer.fetched(nodes)


def _layer(label: str, parts: Sequence[tuple[Chunked, Region]]) -> Layer:
    return Layer(
        label, [(array.token, [repr(own) if isinstance(own, range) else own for own in r]) for array, r in parts]
    )


def _weight(parts: Sequence[tuple[Chunked, Region]]) -> float:
    """Their bytes. Only the entries say what a sparse part weighs, so a few chunks go first, which may settle it."""
    dense = sum(_most(*part) for part in parts if part[0].kind.format.is_dense)
    sparse = [part for part in parts if not part[0].kind.format.is_dense]
    if (most := dense + sum(_most(*part) for part in sparse)) <= BUDGET or not sparse or dense > BUDGET:
        return most if most <= BUDGET else dense
    guess, is_whole = _weighed(sparse, _PROBES)
    return dense + (guess if is_whole or dense + guess > 4 * BUDGET else _weighed(sparse, None)[0])


def _most(array: Chunked, region: Region) -> int:
    return math.prod(map(len, region)) * (
        array.kind.dtype.itemsize + 4 * len(region) * (not array.kind.format.is_dense)
    )


def _weighed(parts: Sequence[tuple[Chunked, Region]], probes: int | None) -> tuple[float, bool]:
    """From so many pieces of each, and whether those were all."""
    layer, nodes, shares = _layer(f"weight-{probes}", parts), [], []
    for array, region in parts:
        pieces = list(itertools.product(*(arrays.touched(*pair) for pair in zip(array.edges, region, strict=True))))
        for piece in (chosen := pieces[:: -(-len(pieces) // probes) or 1] if probes else pieces):
            place, selections = zip(*piece, strict=True)
            nodes.append(call(chunks.size, call(chunks.piece, layer.chunk(array, place), selections)))
            shares.append(len(pieces) / len(chosen))
    sizes = layer.fetched(nodes)
    return sum(size * share for size, share in zip(sizes, shares, strict=True)), set(shares) <= {1}
