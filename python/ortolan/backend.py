"""Ortolan behind ONNX's standard backend interface.

outputs = ortolan.backend.prepare(model).run([x])
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from ortolan import errors
from ortolan._source import Model
from ortolan.session import InferenceSession


class PreparedModel(base.BackendRep):
    """A session whose inputs may be given by position."""

    def __init__(self, session: InferenceSession) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list or tuple of inputs, a dict of them, or the only one.

        The result can be indexed by position or by an output's name.
        """
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            declared = self.session.get_inputs() + self.session.get_overridable_initializers()
            if len(values) > len(declared):
                raise errors.InvalidArgument(
                    f"the model takes {len(declared)} inputs, but {len(values)} were given"
                )
            inputs = {arg.name: value for arg, value in zip(declared, values)}
        names = [output.name for output in self.session.get_outputs()]
        return base.namedtupledict("Outputs", names)(*self.session.run(None, inputs))


class Backend(base.Backend):
    """Keyword arguments go to `InferenceSession`, as in `prepare(model, backend="reference")`."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: Model, device: str = "CPU", **kwargs: Any) -> bool:
        """Looks only at the device. `prepare` says what a model lacks."""
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: Model, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        if not cls.supports_device(device):
            raise errors.InvalidArgument(f'the only device is "CPU", not "{device}"')
        return PreparedModel(InferenceSession(model, **kwargs))

    @classmethod
    def run_model(
        cls, model: Model, inputs: Any, device: str = "CPU", **kwargs: Any
    ) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[Any, tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node on tensors, at `opset_version` or else as the operator is now defined."""
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs))
        feed = {name: np.asarray(value) for name, value in inputs.items()}
        graph = onnx.helper.make_graph(
            [node],
            node.op_type,
            [
                onnx.helper.make_tensor_value_info(
                    name, onnx.helper.np_dtype_to_tensor_dtype(value.dtype), value.shape
                )
                for name, value in feed.items()
            ],
            [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        version = kwargs.pop("opset_version", None)
        if version is None:
            standard = onnx.defs.has(node.op_type, node.domain)
            version = (
                onnx.defs.get_schema(node.op_type, node.domain).since_version if standard else 1
            )
        opsets = [onnx.helper.make_opsetid(node.domain, version)]
        return cls.run_model(
            onnx.helper.make_model(graph, opset_imports=opsets), feed, device, **kwargs
        )


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run = run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
