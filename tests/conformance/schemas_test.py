"""There is a kernel for every operator, version and type that ONNX's schemas allow."""

import numpy as np
import onnx
import pytest
from onnx import defs, helper, numpy_helper

import ortolan
from tests.conformance.schema_nodes import element_number, examples, node_model, type_choices

SCHEMAS = sorted(
    (each for each in defs.get_all_schemas_with_history() if "training" not in each.domain),
    key=lambda each: (each.name, each.since_version),
)


def label(schema):
    return f"{schema.name}-{schema.since_version}"


def load(model, backend):
    options = ortolan.SessionOptions()
    options.graph_optimization_level = ortolan.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ortolan.InferenceSession(model, options, backend=backend)


@pytest.mark.parametrize("schema", [each for each in SCHEMAS if not each.deprecated], ids=label)
def test_every_type_gets_a_kernel(schema):
    """A session exists only once each of its nodes has a kernel."""
    failures = []
    for types in type_choices(schema):
        model = node_model(schema, types).SerializeToString()
        for backend in "reference", "onednn":
            try:
                load(model, backend)
            except ortolan.Fail as error:
                failures.append(f"{types} on {backend}: {error}")
    assert not failures


def retyped_examples(op_type):
    """ONNX's case of the operator, with the inputs of one type variable converted to each type."""
    folder = examples()[op_type]
    model = onnx.load(folder / "model.onnx")
    node = model.graph.node[0]
    if not all(each.type.HasField("tensor_type") for each in model.graph.input):
        return
    if any(each.HasField("g") for each in node.attribute):
        return
    version = next(each.version for each in model.opset_import if each.domain == node.domain)
    schema = defs.get_schema(op_type, version, node.domain)
    variables = {
        name: schema.inputs[min(i, len(schema.inputs) - 1)].type_str
        for i, name in enumerate(node.input)
    }
    feed = {
        each.name: numpy_helper.to_array(
            onnx.load_tensor(folder / "test_data_set_0" / f"input_{i}.pb")
        )
        for i, each in enumerate(model.graph.input)
    }
    for output in model.graph.output:
        output.ClearField("type")
    for constraint in schema.type_constraints:
        retyped = [
            each for each in model.graph.input if variables[each.name] == constraint.type_param_str
        ]
        for type_name in constraint.allowed_type_strs:
            if not retyped or not type_name.startswith("tensor"):
                continue
            dtype = helper.tensor_dtype_to_np_dtype(element_number(type_name))
            variant = onnx.ModelProto.FromString(model.SerializeToString())
            for each in variant.graph.input:
                if variables[each.name] == constraint.type_param_str:
                    each.type.tensor_type.elem_type = element_number(type_name)
            yield (
                type_name,
                variant,
                feed | {each.name: converted(feed[each.name], dtype) for each in retyped},
            )


def converted(array, dtype):
    if dtype == array.dtype:
        return array
    numbers = np.arange(array.size).reshape(array.shape) if array.dtype.hasobject else array
    numbers = numbers.astype(np.float64)
    return numbers.astype(str).astype(object) if dtype.hasobject else numbers.astype(dtype)


def outcome(model, feed, backend):
    """The outputs, or None if the converted data or the case's attributes do not suit the type."""
    try:
        return load(model, backend).run(None, feed)
    except ortolan.InvalidArgument:
        return None


@pytest.mark.parametrize(
    "op_type",
    sorted({each.name for each in SCHEMAS} & set(examples()) - {"Bernoulli", "RandomUniformLike"}),
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_kernels_run_and_agree(op_type):
    for type_name, model, feed in retyped_examples(op_type):
        expected, actual = (outcome(model, feed, backend) for backend in ("reference", "onednn"))
        assert (expected is None) == (actual is None), type_name
        for got, wanted in zip(actual or [], expected or [], strict=True):
            if isinstance(wanted, np.ndarray) and wanted.dtype.name in (
                "float16",
                "bfloat16",
                "float32",
                "float64",
            ):
                tolerance = 1e-2 if wanted.itemsize == 2 else 1e-4
                np.testing.assert_allclose(
                    got.astype(float), wanted.astype(float), tolerance, tolerance, err_msg=type_name
                )
            elif isinstance(wanted, np.ndarray) and not wanted.dtype.hasobject:
                assert (got.shape, got.tobytes()) == (wanted.shape, wanted.tobytes()), type_name
            else:
                np.testing.assert_equal(got, wanted, type_name)
