"""One operator at one shape, and how it is named, checked and timed."""

import enum
import math
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from tests.operators.network.nodes import Case, assert_close
from tests.operators.quantized.levels import assert_same_but_for_ties

T = TypeVar("T")

_TURN_SECONDS = 0.006
# These round activations to 8 bits, each runtime in its own way.
_TOLERANCES = {"DynamicQuantizeLSTM": 2e-2, "MatMulNBits": 1e-2}


class Size(enum.Enum):
    SMALL = enum.auto()
    ODD = enum.auto()
    LARGE = enum.auto()

    def pick(self, small: T, odd: T, large: T) -> T:
        return (small, odd, large)[self.value - 1]


def _describe(array: Any) -> str:
    if array.dtype.kind == "i" and array.ndim <= 1 and array.size <= 8:
        return str(array.tolist()).replace(" ", "")
    return f"{array.dtype}[{'x'.join(map(str, array.shape))}]"


def _shortest_run(session: Any, feeds: dict[str, Any]) -> float:
    times = []
    end = time.perf_counter() + _TURN_SECONDS
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        session.run(None, feeds)
        times.append(time.perf_counter() - start)
    return min(times)


@dataclass
class Trial:
    case: Case
    size: Size | None

    def __post_init__(self) -> None:
        # As exporters write them, only the first axis is dynamic.
        for each in self.case.model.graph.input:
            shape = [f"{each.name}_rows", *self.case.feeds[each.name].shape[1:]]
            each.type.CopyFrom(
                helper.make_tensor_type_proto(
                    each.type.tensor_type.elem_type, shape[: self.case.feeds[each.name].ndim]
                )
            )

    @property
    def node(self) -> onnx.NodeProto:
        return self.case.model.graph.node[0]

    @cached_property
    def name(self) -> str:
        stored = self.case.model.graph.initializer
        arrays = {each.name: numpy_helper.to_array(each) for each in stored} | self.case.feeds
        words = [_describe(arrays[name]) for name in self.node.input[:5] if name]
        for attribute in self.node.attribute:
            if attribute.ByteSize() < 32:
                value = helper.get_attribute_value(attribute)
                text = value.decode() if isinstance(value, bytes) else str(value)
                words.append(f"{attribute.name}={text.replace(' ', '')}")
        return " ".join([self.node.op_type, *words])

    def _peer(self, threads: int) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(self.case.model.SerializeToString(), options)

    def check(self, threads: int) -> None:
        ours = self.case.session("onednn", threads).run(None, self.case.feeds)
        for actual, expected in zip(ours, self._peer(1).run(None, self.case.feeds), strict=True):
            if isinstance(expected, list):
                assert actual == expected
            elif self.node.op_type.startswith("Random"):
                assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
                assert abs(actual.std() - expected.std()) < 5 / math.sqrt(actual.size)
            elif "Q" in self.node.op_type and expected.dtype.itemsize == 1:
                assert_same_but_for_ties(actual, expected)
            else:
                usual = 2e-3 if expected.dtype == np.float16 else 1e-4
                assert_close(actual, expected, _TOLERANCES.get(self.node.op_type, usual))

    def seconds(self, threads: int, turns: int) -> Any:
        """Returns Ortolan's and ONNX Runtime's shortest runs."""
        ours, feeds = self.case.session("onednn", threads), self.case.feeds
        # The peer's idle threads spin, so its session lasts only for its own turn.
        times = [
            (_shortest_run(ours, feeds), _shortest_run(self._peer(threads), feeds))
            for _ in range(turns)
        ]
        return np.min(times, axis=0)
