"""Builds a graph together with several feeds for it, and the values that each gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

import ortolan.backend

OPSET = 21
# Each graph is fed this many sets of shapes.
FEEDS = 3


@dataclass
class Value:
    """A value of the graph, with what it holds for each feed."""

    name: str
    arrays: list[Any]

    @property
    def rank(self) -> int:
        return int(self.arrays[0].ndim)

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [array.shape for array in self.arrays]

    def fixed(self, axis: int) -> int:
        """The axis's size if all feeds agree on it, and otherwise 0."""
        sizes = {shape[axis] for shape in self.shapes}
        return sizes.pop() if len(sizes) == 1 else 0

    def least(self, axis: int) -> int:
        return min(shape[axis] for shape in self.shapes)


class Builder:
    """Runs each node as it is added, so that later choices can depend on shapes."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []
        self.inputs: list[Value] = []
        self.values: list[Value] = []

    def pick(self, options: Sequence[Any]) -> Any:
        return options[self.rng.integers(len(options))]

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def normal(self, shape: Sequence[int], scale: float = 1) -> Any:
        return np.asarray(self.rng.standard_normal(shape) * scale, np.float32)

    def input(self, shapes: Sequence[Sequence[int]]) -> Value:
        self.inputs.append(Value(f"x{len(self.inputs)}", [self.normal(shape) for shape in shapes]))
        return self.inputs[-1]

    def constant(self, array: Any) -> Value:
        """Takes a float for a float32, and a list for a vector of int64."""
        dtype = (
            np.float32
            if isinstance(array, float)
            else np.int64
            if isinstance(array, list)
            else None
        )
        value = Value(f"c{len(self.initializers)}", [np.asarray(array, dtype)] * FEEDS)
        self.initializers.append(numpy_helper.from_array(value.arrays[0], value.name))
        return value

    def many(
        self, op_type: str, operands: Sequence[Any], count: int, **attributes: Any
    ) -> list[Value]:
        inputs = [each if isinstance(each, Value) else self.constant(each) for each in operands]
        names = [f"v{len(self.nodes)}_{i}" for i in range(count)]
        node = helper.make_node(
            op_type, [each.name for each in inputs], names, names[0], **attributes
        )
        self.nodes.append(node)
        results = [
            ortolan.backend.run_node(
                node,
                {each.name: each.arrays[i] for each in inputs},
                opset_version=OPSET,
                backend="reference",
            )
            for i in range(FEEDS)
        ]
        outputs = [Value(name, [result[i] for result in results]) for i, name in enumerate(names)]
        self.values += outputs
        return outputs

    def __call__(self, op_type: str, *operands: Any, **attributes: Any) -> Value:
        return self.many(op_type, operands, 1, **attributes)[0]

    def model(self, outputs: Sequence[Value]) -> onnx.ModelProto:
        declare_shapes = self.chance(0.8)

        def declare(value: Value) -> onnx.ValueInfoProto:
            # Axes whose sizes agree in every feed share a name.
            shape = [
                value.fixed(axis) or str([each[axis] for each in value.shapes])
                for axis in range(value.rank)
            ]
            return helper.make_tensor_value_info(
                value.name, onnx.TensorProto.FLOAT, shape if declare_shapes else None
            )

        graph = helper.make_graph(
            self.nodes,
            "random",
            [declare(value) for value in self.inputs],
            [
                helper.make_empty_tensor_value_info(name)
                for name in dict.fromkeys(each.name for each in outputs)
            ],
            self.initializers,
        )
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10
        )

    def feeds(self) -> list[dict[str, Any]]:
        return [{value.name: value.arrays[i] for value in self.inputs} for i in range(FEEDS)]
