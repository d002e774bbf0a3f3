"""The trees, linear models and text operators of the fitted pipelines, each cut out on its own."""

from collections.abc import Iterator

import onnx
import onnxruntime
from onnx import helper

from tests.benchmark.operators.trial import Size
from tests.models.catalog import classical
from tests.operators.network.nodes import Case, declare

_TEXT_OPERATORS = {"StringNormalizer", "TfIdfVectorizer"}


def pipelines(size: Size) -> Iterator[Case]:
    rows = size.pick(1, 37, 1000)
    for each in classical.MODELS:
        model = onnx.load(each.path())
        nodes = [n for n in model.graph.node if n.domain or n.op_type in _TEXT_OPERATORS]
        values = {"x": each.inputs("1000")["x"][:rows]}
        names = sorted({node.input[0] for node in nodes} - set(values))
        if names:
            model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
            session = onnxruntime.InferenceSession(model.SerializeToString())
            values |= zip(names, session.run(names, values), strict=True)
        for node in {node.op_type: node for node in nodes}.values():
            (name,) = node.input
            outputs = [helper.make_empty_tensor_value_info(output) for output in node.output]
            graph = helper.make_graph([node], each.name, [declare(name, values[name])], outputs)
            alone = helper.make_model(graph, opset_imports=model.opset_import, ir_version=10)
            yield Case(alone, {name: values[name]})
