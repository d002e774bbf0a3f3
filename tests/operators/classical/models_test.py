"""Linear models, support vector machines, and the operators that prepare their features."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.operators.network.nodes import BACKENDS, MICROSOFT, Case, floats, ints, node, normal

ML = "ai.onnx.ml"


def values(count, scale=1):
    return normal(count, scale=scale).tolist()


def words(*items):
    return np.array(items, object)


@pytest.mark.parametrize(("rows", "features", "classes"), [(1, 4, 2), (31, 100, 3), (900, 9, 20)])
@pytest.mark.parametrize("transform", ["NONE", "SOFTMAX", "LOGISTIC"])
def test_linear_models(rows, features, classes, transform):
    shared = {
        "coefficients": values(features * classes, 0.3),
        "intercepts": values(classes),
        "post_transform": transform,
    }
    x = normal(rows, features)
    node(
        "LinearClassifier",
        x,
        outputs=2,
        domain=ML,
        classlabels_ints=list(range(5, 5 + classes)),
        **shared,
    ).matches_ort()
    node("LinearRegressor", x, domain=ML, targets=classes, **shared).matches_ort()


@pytest.mark.parametrize("dtype", [np.float64, np.int32, np.int64])
def test_one_score_for_two_classes(dtype):
    x = normal(9, 3, scale=5, dtype=dtype)
    node(
        "LinearClassifier",
        x,
        outputs=2,
        domain=ML,
        classlabels_strings=["no", "yes"],
        coefficients=values(3),
        intercepts=[0.1],
    ).matches_ort()


def test_wrong_feature_count():
    node("LinearRegressor", normal(2, 4), domain=ML, coefficients=values(3)).fails(
        "takes 3 features"
    )


def machine(kernel, count, rows=1):
    return {
        "kernel_type": kernel,
        "kernel_params": [0.2, 0.5, 3.0],
        "support_vectors": values(count * 5),
        "coefficients": values(count * rows),
    }


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
@pytest.mark.parametrize("counts", [[3, 18], [7, 1, 20, 5]])
@pytest.mark.parametrize("probabilities", [False, True])
def test_svm_classifier(kernel, counts, probabilities):
    pairs = len(counts) * (len(counts) - 1) // 2
    platt = {"prob_a": [-0.4] * pairs, "prob_b": values(pairs)} if probabilities else {}
    node(
        "SVMClassifier",
        normal(27, 5),
        outputs=2,
        domain=ML,
        classlabels_ints=list(range(len(counts))),
        vectors_per_class=counts,
        rho=values(pairs),
        **machine(kernel, sum(counts), len(counts) - 1),
        **platt,
    ).matches_ort(1e-4)


@pytest.mark.parametrize("one_class", [0, 1])
def test_svm_regressor(one_class):
    shared = {"domain": ML, "rho": [0.1], "one_class": one_class}
    node("SVMRegressor", normal(27, 5), n_supports=9, **machine("RBF", 9), **shared).matches_ort()
    node(
        "SVMRegressor", normal(27, 5), coefficients=values(5), kernel_params=[0.0] * 3, **shared
    ).matches_ort()


def test_svm_with_too_few_coefficients():
    node(
        "SVMClassifier",
        normal(1, 5),
        outputs=2,
        domain=ML,
        classlabels_ints=[0, 1, 2],
        vectors_per_class=[1, 1, 1],
        rho=values(3),
        **machine("RBF", 3),
    ).fails("must be 6")


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_distances(metric, dtype):
    node(
        "CDist",
        normal(15, 7, dtype=dtype),
        normal(21, 7, dtype=dtype),
        constants=[1],
        domain=MICROSOFT,
        metric=metric,
    ).matches_ort()


GAPS = np.array([[1, np.nan, 3], [np.nan, -2, 0]], np.float32)
TABLE = ints(1, -4, 3, 0, 2, 2).reshape(2, 3)


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes"),
    [
        ("Scaler", [normal(4, 3)], {"offset": values(3), "scale": values(3, 2)}),
        ("Scaler", [TABLE], {"offset": [0.5], "scale": [2.0]}),
        ("Scaler", [normal(3, dtype=np.float64)], {"offset": values(3), "scale": values(3)}),
        ("Binarizer", [normal(4, 3)], {"threshold": 0.2}),
        ("Imputer", [GAPS], {"imputed_value_floats": values(3), "replaced_value_float": np.nan}),
        ("Imputer", [GAPS], {"imputed_value_floats": [9.0]}),
        ("Imputer", [TABLE], {"imputed_value_int64s": [7, 8, 9], "replaced_value_int64": 2}),
        ("Normalizer", [TABLE], {"norm": "MAX"}),
        ("Normalizer", [normal(3, 21)], {"norm": "L1"}),
        ("Normalizer", [normal(21)], {"norm": "L2"}),
        ("Normalizer", [np.zeros((2, 3), np.float32)], {"norm": "L2"}),
        ("OneHotEncoder", [TABLE], {"cats_int64s": [2, 1, 0]}),
        ("OneHotEncoder", [floats(1, 2.5, np.nan, 1e30)], {"cats_int64s": [2, 1, 0]}),
        ("OneHotEncoder", [words("b", "z")], {"cats_strings": ["a", "b"]}),
        (
            "CategoryMapper",
            [words("b", "z")],
            {
                "cats_strings": ["a", "b"],
                "cats_int64s": [4, 5],
                "default_int64": 0,
                "default_string": "",
            },
        ),
        (
            "CategoryMapper",
            [TABLE],
            {
                "cats_strings": ["a", "b"],
                "cats_int64s": [2, 3],
                "default_int64": 0,
                "default_string": "?",
            },
        ),
        ("LabelEncoder", [words("b", "z")], {"classes_strings": ["a", "b"]}),
        ("LabelEncoder", [TABLE], {"classes_strings": ["a", "b"]}),
        ("ArrayFeatureExtractor", [normal(2, 3, 4), ints(3, 0, 3)], {}),
        ("ArrayFeatureExtractor", [words("a", "b"), ints(1, 0).reshape(2, 1)], {}),
        ("FeatureVectorizer", [normal(2, 3), normal(2, 2)], {"inputdimensions": [2, 4]}),
    ],
)
def test_features(op_type, inputs, attributes):
    node(op_type, *inputs, domain=ML, **attributes).matches_ort()


def test_label_encoder_finds_nan_and_both_zeros():
    case = node(
        "LabelEncoder",
        floats(np.nan, -0.0, 1.5, 2),
        domain=ML,
        keys_floats=[0.0, np.nan, 1.5],
        values_int64s=[1, 2, 3],
    )
    case.model.opset_import[1].version = 4
    case.expect(ints(2, 1, 3, -1))


def test_bad_data():
    node("ArrayFeatureExtractor", normal(2, 3), ints(3), domain=ML).fails("index 3 is outside")
    node("OneHotEncoder", TABLE, domain=ML, cats_int64s=[1], zeros=0).fails(
        "element 1 .* not among"
    )
    node("ZipMap", normal(2, 3), domain=ML, classlabels_int64s=[1]).fails("1 labels")


@pytest.mark.parametrize(
    "labels", [{"classlabels_int64s": [5, 2, 9]}, {"classlabels_strings": list("cab")}]
)
@pytest.mark.parametrize("backend", BACKENDS)
def test_zip_map(labels, backend):
    case = node("ZipMap", normal(4, 3), domain=ML, **labels)
    assert case.session(backend).run(None, case.feeds) == case.from_ort()


@pytest.mark.parametrize(
    ("op_type", "mapping", "attributes"),
    [
        ("DictVectorizer", {"b": 2.0, "z": 3.0}, {"string_vocabulary": ["a", "b"]}),
        ("DictVectorizer", {4: 2.0, 1: 3.0}, {"int64_vocabulary": [4, 0, 1]}),
        ("CastMap", {4: 2.5, 1: 3.0}, {}),
        ("CastMap", {4: 2.5, 1: 3.0}, {"cast_to": "TO_INT64", "map_form": "SPARSE", "max_map": 3}),
        ("CastMap", {2: 2.5, 1: 3.0}, {"cast_to": "TO_STRING", "map_form": "SPARSE", "max_map": 4}),
    ],
)
def test_maps(op_type, mapping, attributes):
    model = node(op_type, floats(0), domain=ML, **attributes).model
    key = TensorProto.STRING if "b" in mapping else TensorProto.INT64
    element = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    model.graph.input[0].type.CopyFrom(helper.make_map_type_proto(key, element))
    Case(model, {"x0": mapping}).matches_ort()


@pytest.mark.parametrize(
    "x",
    [words("", "a", "four", "héllo wörld"), ints(3, -1), ints(3, -1, dtype=np.int32), floats(1.5)],
)
@pytest.mark.parametrize("positive", [0, 1])
def test_murmur_hash(x, positive):
    node("MurmurHash3", x, domain=MICROSOFT, seed=42, positive=positive).matches_ort()
