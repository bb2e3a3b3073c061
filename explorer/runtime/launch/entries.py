"""An exported function, bound by its signature to the sizes of a call and to where its buffers come from."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from explorer.compiler.ir.signature import Data, Indices, Length, Own, Signature, Source
from explorer.runtime.build.cache import ffi
from explorer.runtime.build.routines import pointer
from explorer.storage.packed import Packed

Values = dict[str, Any]  # tensors, index sets and numbers, by name
OFFSETS = "the offsets"  # among the values: a call's own parameters, if its launches were bound to others
Offsets = Mapping[Any, int]


class Entry(NamedTuple):
    function: Any
    signature: Signature
    sizes: Any
    inputs: tuple[tuple[int, Callable[[Values], Any]], ...]  # the place of each buffer that comes from the values
    slots: Mapping[str, int]  # the places of those that each thread brings, by role
    blank: tuple[Any, ...]

    @staticmethod
    def of(function: Any, signature: Signature, size: Callable[[Source], int]) -> "Entry":
        sources = [argument.source for argument in signature.buffers]
        sizes = ffi.new("int64_t[]", [*(size(argument.source) for argument in signature.sizes), 0])
        slots = {source.role: place for place, source in enumerate(sources) if isinstance(source, Own)}
        inputs = tuple((place, _getter(source)) for place, source in enumerate(sources) if not isinstance(source, Own))
        return Entry(function, signature, sizes, inputs, slots, (ffi.NULL,) * len(sources))

    def moved(self, offsets: Offsets) -> "Entry":
        sizes = (offsets.get(argument.source, self.sizes[k]) for k, argument in enumerate(self.signature.sizes))
        return self._replace(sizes=ffi.new("int64_t[]", [*sizes, 0]))


def _getter(source: Source) -> Callable[[Values], Any]:
    match source:
        case Data(name):
            return lambda values: ffi.from_buffer(x.values) if type(x := values[name]) is Packed else pointer(x)
        case Indices(tensor, level, part):
            return lambda values: ffi.from_buffer(getattr(values[tensor].levels[level], part))
        case Length(Indices(tensor, level, part)):
            return lambda values: ffi.new("int64_t *", len(getattr(values[tensor].levels[level], part)))
    raise TypeError(f"{source} is no buffer")
