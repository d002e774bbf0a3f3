"""Writes the small models of the C API's tests into the given folder."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

HEADER = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3, "example": 1, "test": 1]>'
ATTRIBUTES = """f = 0.5, s = "text", ints = [1, 2], floats = [1.5, 2.5], strings = ["a", "bc"],
    t = float[2] {5, 6}"""

GRAPHS = {
    "relu": "relu (float[4] x) => (float[4] y) { [only] y = Relu(x) }",
    # `bias` may be overridden; `scale` may not.
    "affine": """
        affine (float[batch, 2] x, float[2] bias) => (float[batch, 2] y, int64[2] shape)
        <float[2] scale = {2, 3}, float[2] bias = {10, 20}> {
          [scale_x] scaled = Mul(x, scale)
          [add_bias] y = Add(scaled, bias)
          [measure] shape = Shape(x)
        }""",
    "foldable": """
        foldable (float[2] x) => (float[2] y) <float[2] a = {1, 2}> {
          b = Constant <value = float[2] {3, 4}> ()
          c = Mul(a, b)
          y = Add(x, c)
        }""",
    "transpose": "transpose (float[2, 2] x) => (float[2, 2] y) { y = Transpose(x) }",
    "gather": "gather (float[3] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }",
    "negate": "negate (bool[n] x) => (bool[n] y) { y = Not(x) }",
    "strings": "strings (string[n] x) => (string[m] y) { y = Concat <axis = 0> (x, x) }",
    "narrow": """
        narrow (int4[5] q, float[5] x) => (float[5] y, int4[5] r) <float one = {1}> {
          y = DequantizeLinear(q, one)
          r = QuantizeLinear <output_dtype = 22> (x, one)
        }""",
    "sequence": """
        sequence (seq(float[n]) items, float[n] x) => (seq(float[n]) more) {
          more = SequenceInsert(items, x)
        }""",
    "optional": """
        maybe (optional(float[2]) x) => (bool has, optional(float[2]) y) {
          has = OptionalHasElement(x)
          y = Identity(x)
        }""",
    "zip_map": """
        zip_map (float[n, 2] x) => (seq(map(string, float)) y) {
          y = ai.onnx.ml.ZipMap <classlabels_strings = ["b", "a"]> (x)
        }""",
    "dictionary": """
        dictionary (map(int64, float) x) => (float[1, 3] y) {
          y = ai.onnx.ml.DictVectorizer <int64_vocabulary = [5, 6, 7]> (x)
        }""",
    "endless": """
        endless (float[1] x) => (float[1] y) <bool go = {1}> {
          y = Loop <body = step (int64 i, bool in, float[1] a) => (bool out, float[1] b) {
            out = Identity(in)
            b = Neg(a)
          }> ("", go, x)
        }""",
    "custom_example": "g (float[4] x) => (float[4] y) { y = example.LeakyRelu <alpha = 0.5> (x) }",
    "custom_probe": f"g (float[4] x) => (float[1] y) {{ y = test.Probe <{ATTRIBUTES}> (x) }}",
    "custom_services": f"""
        g (float[4] x) => (string[n] lines, int64[1, 2] ones, float[2] smallest)
        <float[1, 2] w = {{7, 8}}> {{
          lines = test.Describe <i = 4, {ATTRIBUTES}> (x, w)
          ones = test.Ones <to = 7, {ATTRIBUTES}> (w)
          logged = test.Logging(x)
          squares = test.ParallelSquare <batches = 0> (logged)
          smallest, indices = test.SmallestClipped(squares)
        }}""",
    "undefined_input": "broken (float[4] x) => (float[4] y) { y = Add(x, nowhere) }",
    "wrong_type": "broken (bool[4] x) => (bool[4] y) { y = Exp(x) }",
    "external": "external (float[512] x) => (float[512] y) { y = Add(x, weight) }",
}


def describe(model: onnx.ModelProto) -> None:
    model.producer_name = "producer"
    model.domain = "example.domain"
    model.model_version = 7
    model.doc_string = "about the model"
    model.graph.doc_string = "about the graph"
    onnx.helper.set_model_props(model, {"colour": "brown", "song": "short"})
    model.graph.input[0].type.denotation = "TENSOR"
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"


def main(folder: Path) -> None:
    models = {name: onnx.parser.parse_model(HEADER + text) for name, text in GRAPHS.items()}
    describe(models["affine"])
    weight = numpy_helper.from_array(np.arange(512, dtype=np.float32), "weight")
    (folder / "external.bin").write_bytes(weight.raw_data)
    onnx.external_data_helper.set_external_data(weight, "external.bin")
    weight.ClearField("raw_data")
    models["external"].graph.initializer.append(weight)
    for name, model in models.items():
        (folder / f"{name}.onnx").write_bytes(model.SerializeToString())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
