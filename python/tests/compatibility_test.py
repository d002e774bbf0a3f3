"""Each scenario runs on ONNX Runtime and on Ortolan, and must give the same answer."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state

import ortolan
from python.tests import models

# Left out on purpose: accelerators, sparse tensors, compiled models and leaked imports.
ABSENT = {
    "": "OrtCompileApiFlags OrtExternalInitializerInfo OrtSparseFormat OrtSyncStream"
    " contextlib cuda_version"
    " import_capi_exception onnxruntime_validation package_name version",
    "InferenceSession": "run_with_ortvaluevector",
    "OrtValue": "as_sparse_tensor ort_value_from_sparse_tensor",
}


@pytest.mark.parametrize(
    "owner",
    [
        "",
        "InferenceSession",
        "SessionOptions",
        "RunOptions",
        "OrtValue",
        "IOBinding",
        "OrtDevice",
        "GraphOptimizationLevel",
        "ExecutionMode",
        "ExecutionOrder",
        "OrtMemType",
    ],
)
def test_every_name_exists(owner):
    theirs, ours = (getattr(runtime, owner, runtime) for runtime in (onnxruntime, ortolan))
    ours = ours() if owner == "RunOptions" else ours
    names = {name for name in dir(theirs) if name[0] != "_"} - {"name", "value"}
    assert {name for name in names if not hasattr(ours, name)} == set(ABSENT.get(owner, "").split())


def test_every_exception_exists():
    for name, value in vars(onnxruntime_pybind11_state).items():
        if isinstance(value, type) and issubclass(value, Exception):
            assert issubclass(getattr(ortolan.errors, name), ortolan.Fail)


SCENARIOS = []
scenario = SCENARIOS.append


@pytest.mark.parametrize("play", SCENARIOS, ids=lambda play: play.__name__)
def test_scenario(play, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.testing.assert_equal(play(ortolan), play(onnxruntime))


def load(ort, model, options=None):
    return ort.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def describe(args):
    return [(arg.name, arg.type, arg.shape) for arg in args]


@scenario
def defaults(ort):
    return [
        {
            name: int(value) if hasattr(value, "value") else value
            for name in dir(options)
            if name[0] != "_" and not callable(value := getattr(options, name))
        }
        for options in (ort.SessionOptions(), ort.RunOptions())
    ]


@scenario
def enumerations(ort):
    kinds = "GraphOptimizationLevel ExecutionMode ExecutionOrder OrtAllocatorType OrtMemType"
    return [
        {name: int(value) for name, value in getattr(ort, kind).__members__.items()}
        for kind in kinds.split()
    ]


@scenario
def inputs_and_outputs(ort):
    session = load(
        ort,
        models.parse(
            """g (float[N, ?, 3] x, int64 scalar, float[] unranked, seq(float[2]) many,
                  map(int64, float) table, optional(float[2]) maybe, float[1] k)
               => (float[N, ?, 3] y) { y = Add(x, k) }""",
            k=models.floats(1),
        ),
    )
    return describe(
        session.get_inputs() + session.get_overridable_initializers() + session.get_outputs()
    )


@scenario
def metadata(ort):
    model = models.dense()
    model.producer_name, model.domain, model.doc_string, model.graph.doc_string = "pdmg"
    onnx.helper.set_model_props(model, {"character": "a\né"})
    meta = load(ort, model).get_modelmeta()
    return {name: getattr(meta, name) for name in dir(meta) if name[0] != "_"}


@scenario
def providers(ort):
    onnx.save(models.dense(), "model.onnx")
    session = ort.InferenceSession("model.onnx", providers=[("CPUExecutionProvider", {})])
    session.set_providers(["CPUExecutionProvider"])
    return (
        ort.get_device(),
        session.get_providers(),
        session.get_provider_options(),
        session._model_path,
    )


@scenario
def fixed_dimensions(ort):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("N", 5)
    return describe(load(ort, models.dense(), options).get_inputs())


@scenario
def shared_initializer(ort):
    options, k = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(models.floats(5))
    options.add_initializer("k", k)
    model = models.parse("g (float[1] x) => (float[1] y) { y = Add(x, k) }", k=models.floats(1))
    return load(ort, model, options).run(None, {"x": [1]})


@scenario
def errors(ort):
    module = (
        onnxruntime_pybind11_state
        if ort is onnxruntime
        else ortolan.capi.onnxruntime_pybind11_state
    )
    session, a = load(ort, models.add_and_negate()), models.floats(1)
    stop = ort.RunOptions()
    stop.terminate = True
    for error, call in [
        (module.NoSuchFile, lambda: ort.InferenceSession("missing.onnx")),
        (module.InvalidProtobuf, lambda: ort.InferenceSession(b"not a model")),
        (module.InvalidArgument, lambda: session.run(None, {"a": a, "b": np.ones(1)})),
        (module.InvalidArgument, lambda: session.run(None, {"a": a, "b": a[None]})),
        (module.InvalidArgument, lambda: session.run(None, {"a": a, "b": a, "c": a})),
        (module.InvalidArgument, lambda: session.run(["c"], {"a": a, "b": a})),
        (module.Fail, lambda: session.run(None, {"a": a, "b": a}, stop)),
        (ValueError, lambda: session.run(None, {"a": a})),
        (RuntimeError, lambda: stop.get_run_config_entry("unset")),
    ]:
        with pytest.raises(error):
            call()


@scenario
def ort_values(ort):
    array = np.arange(6, dtype=np.int16).reshape(2, 3)
    value = ort.OrtValue.ortvalue_from_numpy(array)
    value.update_inplace(array * 2)
    halves = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(array, onnx.TensorProto.BFLOAT16)
    empty = ort.OrtValue.ortvalue_from_shape_and_type([4], np.float32)
    questions = "shape data_type element_type device_name is_tensor is_tensor_sequence has_value"
    questions += " tensor_size_in_bytes"
    answers = [
        getattr(v, question)() for v in (value, halves, empty) for question in questions.split()
    ]
    return answers, array, value.numpy(), value.data_ptr() == array.ctypes.data


@scenario
def run_with_ort_values(ort):
    model = models.parse(
        "g (float[2] x) => (float[2] y, seq(float) s) { y = Neg(x)  s = SequenceConstruct(x) }"
    )
    x = ort.OrtValue.ortvalue_from_numpy(models.floats(1, 2))
    session = load(ort, model)
    y, s = session.run_with_ort_values(None, {"x": x})
    return (
        y.numpy(),
        s.data_type(),
        s.is_tensor_sequence(),
        s.is_tensor(),
        session.run(["y"], {"x": y}),
    )


@scenario
def io_binding(ort):
    session = load(ort, models.add_and_negate())
    a, b, total = models.floats(1, 2), models.floats(10, 20), models.floats(0, 0)
    binding = session.io_binding()
    binding.bind_cpu_input("a", a)
    binding.bind_input("b", "cpu", 0, np.float32, [2], b.ctypes.data)
    binding.bind_output("negated")
    binding.bind_output("sum", "cpu", 0, onnx.TensorProto.FLOAT, [2], total.ctypes.data)
    session.run_with_iobinding(binding)
    first = binding.copy_outputs_to_cpu()
    b += 100
    session.run_with_iobinding(binding)
    return first, total, binding.get_outputs()[1].data_ptr() == total.ctypes.data


@scenario
def saved_model(ort):
    options = ort.SessionOptions()
    options.optimized_model_filepath = f"{ort.__name__}.onnx"
    load(
        ort,
        models.parse(
            "g (float[1] x) => (float[1] y) { n = Neg(k)  y = Add(x, n) }", k=models.floats(1)
        ),
        options,
    )
    saved = onnx.load(options.optimized_model_filepath)
    return [node.op_type for node in saved.graph.node], load(onnxruntime, saved).run(
        None, {"x": [3]}
    )


@scenario
def seeding(ort):
    def draw(seed):
        ort.set_seed(seed)
        return (
            load(ort, models.parse("g () => (float[8] y) { y = RandomUniform<shape = [8]>() }"))
            .run(None, {})[0]
            .tolist()
        )

    return draw(1) == draw(1), draw(1) == draw(2)
