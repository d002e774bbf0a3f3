"""Inputs and outputs that stay bound from run to run."""

import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ortolan import errors
from ortolan._interop import Array
from ortolan.devices import check_device
from ortolan.value import ElementType, OrtValue, to_dtype

if TYPE_CHECKING:
    from ortolan.options import RunOptions
    from ortolan.session import InferenceSession


def _view(name: str, address: int, element_type: ElementType, shape: Sequence[int]) -> Array:
    dtype = to_dtype(element_type)
    if dtype.hasobject:
        raise errors.InvalidArgument(f'"{name}": strings cannot be bound by address')
    if dtype.name in ("int4", "uint4", "int2", "uint2", "float4_e2m1fn"):
        raise errors.NotImplemented(
            f'"{name}": packed {dtype} cannot be bound by address; bind an array'
        )
    if any(size < 0 for size in shape):
        raise errors.InvalidArgument(f'"{name}": the shape {list(shape)} has a negative size')
    size = math.prod(shape) * dtype.itemsize
    if size == 0:
        return np.empty(shape, dtype)
    if not address:
        raise errors.InvalidArgument(f'"{name}": the address is null')
    return np.ndarray(shape, dtype, memoryview((ctypes.c_char * size).from_address(address)))


class IOBinding:
    """What `InferenceSession.run_with_iobinding` reads and writes.

    Memory that is bound by address must outlive the runs that use it.
    """

    def __init__(self, session: "InferenceSession") -> None:
        self._input_names = [
            arg.name for arg in session.get_inputs() + session.get_overridable_initializers()
        ]
        self._output_names = [arg.name for arg in session.get_outputs()]
        self._inputs: dict[str, Any] = {}
        # None where each run allocates the output.
        self._destinations: dict[str, Array | None] = {}
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        """Binds anything that `run` accepts. Each run reads what it holds at the time."""
        if name not in self._input_names:
            raise errors.InvalidArgument(
                f'the model has no input "{name}", only {self._input_names}'
            )
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue.numpy())

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """Binds contiguous memory by its address."""
        check_device(device_type)
        self.bind_cpu_input(name, _view(name, buffer_ptr, element_type, shape))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Asks for an output: at `buffer_ptr`, or else in new memory at each run."""
        check_device(device_type)
        if buffer_ptr is None:
            self._bind_destination(name, None)
        elif element_type is None or shape is None:
            raise ValueError("an output that is bound by address needs element_type and shape")
        else:
            self._bind_destination(name, _view(name, buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """Has each run fill this tensor, which must have the output's type and shape."""
        self._bind_destination(name, ortvalue._tensor())

    def _bind_destination(self, name: str, array: Array | None) -> None:
        if name not in self._output_names:
            raise errors.InvalidArgument(
                f'the model has no output "{name}", only {self._output_names}'
            )
        self._destinations[name] = array
        self._results[name] = OrtValue(array)

    def get_outputs(self) -> list[OrtValue]:
        """The outputs of the last run, in the order in which they were bound."""
        return list(self._results.values())

    def get_outputs_as_ortvaluevector(self) -> list[OrtValue]:
        return self.get_outputs()

    def copy_outputs_to_cpu(self) -> list[Any]:
        """Copies of the outputs of the last run."""
        return [value.numpy().copy() if value.has_value() else None for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._destinations.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Does nothing: all memory is the host's."""

    def synchronize_outputs(self) -> None:
        """Does nothing: all memory is the host's."""

    def _run(self, session: "InferenceSession", run_options: "RunOptions | None") -> None:
        names = list(self._destinations)
        if not names:
            raise errors.InvalidArgument("no output is bound")
        given = {name: array for name, array in self._destinations.items() if array is not None}
        results = session._run(names, self._inputs, run_options, given)
        self._results = dict(zip(names, session._wrap(names, results)))


SessionIOBinding = IOBinding
