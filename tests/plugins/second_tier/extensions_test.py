"""PyPI's onnxruntime-extensions, unmodified, in ONNX Runtime and in Ortolan."""

import pickle
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import onnxruntime_extensions as extensions
import pytest
import transformers

from tests.plugins.support import assert_same, model

# The library keeps the first table of functions that it sees, so each runtime has its own process.
WORKER = """
import importlib, pickle, sys
runtime = importlib.import_module(sys.argv[1])
options = runtime.SessionOptions()
options.register_custom_ops_library(sys.argv[2])
results = {}
for name, (model, feeds) in pickle.load(sys.stdin.buffer).items():
    session = runtime.InferenceSession(model, options)
    results[name] = [session.run(None, feed) for feed in feeds]
assert ("onnxruntime" in sys.modules) == (sys.argv[1] == "onnxruntime")
pickle.dump(results, sys.stdout.buffer)
"""

SENTENCES = ["Ortolans sing at dusk.", "naïve café, 東京 🙂", "  two  spaces ", "a,b;c"]
TOKENIZERS = {
    "bert": "google-bert/bert-base-uncased",
    "gpt2": "openai-community/gpt2",
    "roberta": "FacebookAI/roberta-base",
}


def strings(*values):
    return np.array(values, object)


TEXT = strings(*SENTENCES)
# The inputs, and the types of the outputs.
STRING_OPERATORS = {
    "StringUpper": ([strings("abc", "", "Mixed 1")], ["string"]),
    "StringLower": ([TEXT], ["string"]),
    "StringLength": ([TEXT], ["int64"]),
    "StringStrip": ([TEXT], ["string"]),
    "StringConcat": ([TEXT, TEXT[::-1]], ["string"]),
    "StringEqual": ([TEXT, strings("a,b;c")], ["bool"]),
    "StringJoin": ([TEXT.reshape(2, 2), strings("+"), np.array([1])], ["string"]),
    "StringSplit": ([TEXT, strings(" ,"), np.array([True])], ["int64", "string", "int64"]),
    "StringToHashBucketFast": ([TEXT, np.array([97])], ["int64"]),
    "StringRegexReplace<global_replace=1>": ([TEXT, strings("[aeo]"), strings("_")], ["string"]),
    "StringECMARegexReplace": ([TEXT, strings(r"\s+"), strings("-")], ["string"]),
    'StringMapping<map="a,b;c\tletters">': ([TEXT], ["string"]),
    "MaskedFill": ([TEXT, np.array([True, False, True, False])], ["string"]),
    "BasicTokenizer": ([TEXT[:1]], ["string"]),
}


def string_case(call, inputs, output_types, **attributes):
    feed = {f"x{i}": value for i, value in enumerate(inputs)}
    kinds = {"O": "string", "i": "int64", "f": "float", "b": "bool"}
    declared = ", ".join(f"{kinds[value.dtype.kind]}[] {name}" for name, value in feed.items())
    outputs = [f"y{i}" for i in range(len(output_types))]
    graph = f"""g ({declared}) => ({", ".join(map("{}[] {}".format, output_types, outputs))}) {{
        {", ".join(outputs)} = ai.onnx.contrib.{call}({", ".join(feed)}) }}"""
    proto = model(graph, **{"ai.onnx.contrib": 1})
    proto.graph.node[0].attribute.extend(onnx.helper.make_attribute(*a) for a in attributes.items())
    return proto.SerializeToString(), [feed]


def sentencepiece_case():
    pieces = Path(huggingface_hub.hf_hub_download("google-t5/t5-small", "spiece.model"))
    flags = [np.array([flag]) for flag in (False, True, False)]
    inputs = [TEXT, np.array([0]), np.array([0], np.float32), *flags]
    return string_case(
        "SentencepieceTokenizer", inputs, ["int32", "int64"], model=pieces.read_bytes()
    )


def tokenizer(name):
    return transformers.AutoTokenizer.from_pretrained(TOKENIZERS[name], use_fast=False)


@pytest.fixture(scope="module")
def results():
    cases = {call: string_case(call, *case) for call, case in STRING_OPERATORS.items()}
    cases["sentencepiece"] = sentencepiece_case()
    for name in TOKENIZERS:
        encoder, _ = extensions.gen_processing_models(tokenizer(name), pre_kwargs={})
        feeds = [{encoder.graph.input[0].name: strings(sentence)} for sentence in SENTENCES]
        cases[name] = encoder.SerializeToString(), feeds
    _, decoder = extensions.gen_processing_models(tokenizer("gpt2"), post_kwargs={})
    ids = np.array(tokenizer("gpt2").encode(SENTENCES[1]))
    cases["decoder"] = decoder.SerializeToString(), [{decoder.graph.input[0].name: ids}]

    def run(runtime):
        command = [sys.executable, "-c", WORKER, runtime, extensions.get_library_path()]
        return pickle.loads(subprocess.check_output(command, input=pickle.dumps(cases)))

    return run("ortolan"), run("onnxruntime")


@pytest.mark.parametrize("name", [*STRING_OPERATORS, *TOKENIZERS, "sentencepiece", "decoder"])
def test_both_runtimes_agree(results, name):
    ours, theirs = results
    for actual, expected in zip(ours[name], theirs[name], strict=True):
        assert_same(actual, expected)


@pytest.mark.parametrize("name", TOKENIZERS)
def test_the_tokens_are_those_of_transformers(results, name):
    assert results[0][name][0][0].ravel().tolist() == tokenizer(name).encode(SENTENCES[0])


def test_an_operator_that_the_library_runs_in_python():
    script = """
import numpy, ortolan, onnxruntime_extensions as extensions
from tests.plugins.support import model

@extensions.onnx_op(op_type="Twice", inputs=[extensions.PyOp.dt_float])
def twice(x):
    return 2 * x

graph = "g (float[2] x) => (float[2] y) { y = ai.onnx.contrib.Twice(x) }"
proto = model(graph, **{"ai.onnx.contrib": 1})
session = ortolan.CustomOpSession(proto, library=extensions.get_library_path())
print(session.run(None, {"x": numpy.float32([1, 2])})[0])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[2. 4.]\n"
