"""Makes a valid model of one node from an operator's schema and a choice of types."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import defs, helper, numpy_helper
from onnx.backend.test.loader import DATA_DIR

Option = defs.OpSchema.FormalParameterOption
# The types of a schema's variables, as in {"T": "tensor(float)"}.
Types = dict[str, str]

# Attributes that name the type of an output, by the variable of that output.
TYPE_ATTRIBUTES = ["to", "dtype", "output_dtype", "output_datatype"]

# For operators that no case of ONNX's shows alone, or with attributes that suit every version.
ATTRIBUTES: dict[str, dict[str, Any]] = {
    "BatchNormalization": {"consumed_inputs": [0]},
    "Concat": {"axis": 0},
    "ConcatFromSequence": {"axis": 0},
    "FeatureVectorizer": {"inputdimensions": [1]},
    "GridSample": {"mode": "nearest"},
    "GroupNormalization": {"num_groups": 1},
    "LinearClassifier": {"coefficients": [1.0, 2.0], "intercepts": [0.0, 0.0]},
    "LinearRegressor": {"coefficients": [1.0]},
    "MaxRoiPool": {"pooled_shape": [1, 1]},
    "Pad": {"paddings": [0, 0], "pads": [0, 0]},
    "RandomNormal": {"shape": [1]},
    "RandomUniform": {"shape": [1]},
    "Reshape": {"shape": [-1]},
    "Resize": {"mode": "nearest"},
    "SVMClassifier": {"coefficients": [1.0, 2.0], "rho": [0.0]},
    "SVMRegressor": {"coefficients": [1.0], "rho": [0.0]},
    "Scaler": {"offset": [0.0], "scale": [1.0]},
    "Slice": {"starts": [0], "ends": [1]},
    "Split": {"num_outputs": 1},
    "TopK": {"k": 1},
    "Unsqueeze": {"axes": [0]},
    "Upsample": {"scales": [1.0, 1.0, 2.0, 2.0], "height_scale": 2.0, "width_scale": 2.0},
}


def element(type_name: str) -> str:
    """The innermost type: "float" for "seq(tensor(float))"."""
    return str(re.findall(r"\w+", type_name)[-1])


def element_number(type_name: str) -> int:
    return int(onnx.TensorProto.DataType.Value(element(type_name).upper()))


def type_proto(type_name: str) -> onnx.TypeProto:
    kind, _, inner = type_name.removesuffix(")").partition("(")
    if kind == "seq":
        return helper.make_sequence_type_proto(type_proto(inner))
    if kind == "optional":
        return helper.make_optional_type_proto(type_proto(inner))
    if kind == "map":
        key, _, value = inner.partition(",")
        return helper.make_map_type_proto(element_number(key), type_proto(value.strip()))
    return helper.make_tensor_type_proto(element_number(type_name), None)


def one_element(type_name: str) -> onnx.TensorProto:
    dtype = helper.tensor_dtype_to_np_dtype(element_number(type_name))
    return numpy_helper.from_array(np.array(["a" if dtype.hasobject else 1], dtype))


@functools.cache
def examples() -> dict[str, Path]:
    """The folder of ONNX's first case of each operator on its own."""
    found: dict[str, Path] = {}
    for path in sorted(Path(DATA_DIR, "node").glob("*/model.onnx")):
        nodes = onnx.load(path).graph.node
        if len(nodes) == 1:
            found.setdefault(nodes[0].op_type, path.parent)
    return found


def type_choices(schema: defs.OpSchema) -> Iterator[Types]:
    """Gives each variable each of its types. The others follow suit as far as they may."""
    allowed = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
    seen = []
    for variable, type_name in [(name, each) for name in allowed for each in allowed[name]]:
        wishes = [element(type_name), "float", "int64"]
        types = {
            name: min(
                options,
                key=lambda each: ([*wishes, element(each)].index(element(each)), each.count("(")),
            )
            for name, options in allowed.items()
        } | {variable: type_name}
        if types not in seen:
            seen.append(types)
            yield types
    if not allowed:
        yield {}


def subgraph(text: str) -> onnx.GraphProto:
    """Passes values through: `text` is "inputs -> sources of the outputs"."""
    inputs, sources = (part.split() for part in text.split("->"))
    return helper.make_graph(
        [],
        "body",
        [helper.make_empty_tensor_value_info(name) for name in inputs],
        [helper.make_empty_tensor_value_info(name) for name in sources],
    )


def labels(strings: str, integers: str, type_name: str) -> dict[str, Any]:
    return {strings: ["a", "b"]} if "string" in type_name else {integers: [0, 1]}


def stump(leaf: str) -> dict[str, Any]:
    zeros = [
        "nodes_treeids",
        "nodes_nodeids",
        "nodes_featureids",
        "nodes_truenodeids",
        "nodes_falsenodeids",
    ]
    zeros += [f"{leaf}_treeids", f"{leaf}_nodeids", f"{leaf}_ids"]
    return {name: [0] for name in zeros} | {
        "nodes_modes": ["LEAF"],
        "nodes_values": [0.0],
        f"{leaf}_weights": [1.0],
    }


def label_encoder(schema: defs.OpSchema, key: str, value: str) -> dict[str, Any]:
    if schema.since_version == 1:
        return {"classes_strings": ["a"]}
    if schema.since_version >= 4:
        return {"keys_tensor": one_element(key), "values_tensor": one_element(value)}
    lists = {"string": ["a"], "int64": [1], "float": [1.0]}
    return {
        f"keys_{element(key)}s": lists[element(key)],
        f"values_{element(value)}s": lists[element(value)],
    }


def typed_attributes(schema: defs.OpSchema, first: str, result: str) -> dict[str, Any] | None:
    """The attributes that depend on the types of the first input and output, if any do."""
    match schema.name:
        case "Cast" if schema.since_version == 1:
            return {"to": element(result).upper()}
        case "Constant" | "ConstantOfShape":
            return {"value": one_element(result)}
        case "LpPool":
            return {"kernel_shape": [1]}
        case "Mod":
            return {"fmod": 1}
        case "If":
            return {"then_branch": subgraph("-> outer"), "else_branch": subgraph("-> outer")}
        case "Loop":
            return {"body": subgraph("i go state -> go state")}
        case "Scan":
            return {"body": subgraph("item -> item"), "num_scan_inputs": 1}
        case "SequenceMap":
            return {"body": subgraph("item other -> item")}
        case "CastMap":
            return {"cast_to": f"TO_{element(result).upper()}"}
        case "CategoryMapper":
            return {"cats_strings": ["a"], "cats_int64s": [1]}
        case "DictVectorizer":
            return labels("string_vocabulary", "int64_vocabulary", first.partition(",")[0])
        case "Imputer":
            return (
                {"imputed_value_int64s": [1]} if "int" in first else {"imputed_value_floats": [1.0]}
            )
        case "LabelEncoder":
            return label_encoder(schema, first, result)
        case "LinearClassifier" | "SVMClassifier":
            return labels("classlabels_strings", "classlabels_ints", result)
        case "OneHotEncoder":
            return labels("cats_strings", "cats_int64s", first)
        case "TfIdfVectorizer":
            grams = {"min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0, "mode": "TF"}
            return (
                grams
                | {"ngram_counts": [0], "ngram_indexes": [0, 1]}
                | labels("pool_strings", "pool_int64s", first)
            )
        case "TreeEnsembleClassifier":
            return stump("class") | labels("classlabels_strings", "classlabels_int64s", result)
        case "TreeEnsembleRegressor":
            return stump("target") | {"n_targets": 1}
        case "ZipMap":
            return labels("classlabels_strings", "classlabels_int64s", result)
    return None


def node_model(schema: defs.OpSchema, types: Types) -> onnx.ModelProto:
    """Every input is a graph input of unknown shape, so that nothing can be folded away."""
    inputs = {each.name: types.get(each.type_str, each.type_str) for each in schema.inputs}
    outputs = [each for each in schema.outputs if each.option != Option.Optional] or schema.outputs[
        :1
    ]
    result = types.get(outputs[0].type_str, outputs[0].type_str)
    node = helper.make_node(
        schema.name, list(inputs), [f"y{i}" for i in range(len(outputs))], domain=schema.domain
    )

    chosen = typed_attributes(schema, next(iter(inputs.values()), ""), result)
    attributes = ATTRIBUTES.get(schema.name, {}) | (chosen or {})
    if chosen is None:
        attributes |= dict.fromkeys(TYPE_ATTRIBUTES, element_number(result))
        if schema.name in examples():
            example = onnx.load(examples()[schema.name] / "model.onnx").graph.node[0]
            attributes = {
                each.name: helper.get_attribute_value(each) for each in example.attribute
            } | attributes
    node.attribute.extend(
        helper.make_attribute(name, value)
        for name, value in attributes.items()
        if name in schema.attributes
    )

    if schema.name == "If":
        inputs["outer"] = result
    graph = helper.make_graph(
        [node],
        schema.name,
        [helper.make_value_info(name, type_proto(each)) for name, each in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in node.output],
    )
    opsets = {"": defs.onnx_opset_version(), schema.domain: schema.since_version}
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid(*each) for each in opsets.items()]
    )
