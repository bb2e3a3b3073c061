"""The border between what users hold and the device: operands in place or copied over, and results likewise."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.devices.gpu import residents, surveys, tensors
from explorer.devices.gpu.surveys import Surveyor
from explorer.errors import TensorError
from explorer.runtime.runner import Runner
from explorer.storage import memory, neighbours
from explorer.storage.formats import COO, CSC, CSR
from explorer.storage.packed import Packed

_CLASSES = {CSR: "csr", CSC: "csc", COO: "coo"}


class Border:
    """`inputs` are on the device, and `copied` has the bytes of those that came from the host."""

    def __init__(self, surveyor: Surveyor, runner: Runner, names: Mapping[str, Any]) -> None:
        self.machine = machine = surveyor.machine
        self.runner, self.inputs, self.copied = runner, dict[str, Any](), dict[str, int]()
        self._returned: list[Any] = []
        self.resident = {name for name in runner.reads if name in names and neighbours.is_on_a_gpu(names[name])}
        if self.resident and machine.xp is np:
            name = min(self.resident)
            raise neighbours.elsewhere(name, names[name])._at(runner.reads[name])
        host = runner.operands({name: value for name, value in names.items() if name not in self.resident})
        for name in (*runner.reads, *runner.calls):
            try:
                with memory.guarded(f"{name} on the {machine.name}"):
                    if name in self.resident:
                        self.inputs[name] = self._directed(name, residents.shared(surveyor, name, names[name]), names)
                    elif name in host:
                        self.inputs[name] = tensors.uploaded(machine, host[name], name)
                        self.copied |= {name: size} if (size := tensors.size(self.inputs[name])) else {}
                    surveyor.longest(name, self.inputs.get(name))
            except TensorError as error:
                raise error._at(runner.reads[name]) from None

    def _directed(self, name: str, tensor: Any, names: Mapping[str, Any]) -> Any:
        """With the format and the fill that the program's lines give it."""
        (format, fill), sparse = self.runner.directions(name, tensors.like(tensor), names), isinstance(tensor, Packed)
        tensor = tensor.filled(fill) if sparse and fill is not None else tensor
        if format is None:
            return tensor
        return tensors.convert(
            self.machine, surveys.checked(self.machine, name, tensor) if sparse else tensor, format, fill
        )

    def stays(self, value: Any) -> bool:
        """Whether a result is left on the device, which takes a type of CuPy's that can hold it."""
        if not self.resident or not isinstance(value, Packed):
            return bool(self.resident)
        return (
            value.format in _CLASSES
            and not value.is_filled
            and value.dtype.kind in "bfc"
            and value.index_dtype == np.int32
        )

    def returned(self, value: Any) -> Any:
        """It shares no memory with an operand, or with an earlier result."""
        given = {id(array) for own in (*self.inputs.values(), *self._returned) for array in tensors.arrays(own)}
        self._returned.append(value)
        if self.stays(value) or self.machine.xp is np:
            value = tensors.each_array(value, lambda array: array.copy("K") if id(array) in given else array)
        if not self.stays(value):
            return tensors.downloaded(self.machine, value)
        if not isinstance(value, Packed):
            return value if tensors.is_on_device(value) else self.machine.dense((), np.result_type(value), (), value)
        import cupyx.scipy.sparse as sparse

        name, (outer, inner) = _CLASSES[value.format], value.levels
        parts = (value.values, (outer.crd, inner.crd)) if name == "coo" else (value.values, inner.crd, inner.pos)
        matrix = (getattr(sparse, f"{name}_array", None) or getattr(sparse, f"{name}_matrix"))(parts, shape=value.shape)
        matrix.has_canonical_format = True
        return matrix
