import numpy as np
import pytest
from onnx import numpy_helper

from tests.operators.network.nodes import node, normal

ML = "ai.onnx.ml"
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
# Inputs and thresholds come from one short list, so that ties are common.
VALUES = np.array([-np.inf, -2.5, -1, -0.0, 0.0, 1e-30, 0.1, 1, 2, np.inf], np.float32)
FEATURES = 6


def samples(rows, dtype=np.float32):
    return np.random.default_rng(rows).choice([*VALUES, np.nan], (rows, FEATURES)).astype(dtype)


def forest(prefix, targets_of, trees=11, modes=MODES, signed=True, depth=7):
    rng = np.random.default_rng(trees)
    nodes, weights = [], []

    def grow(tree, first, level):
        entry = [tree, len(nodes) - first, 0, "LEAF", 0.0, 0, 0, int(rng.integers(2))]
        nodes.append(entry)
        if level < depth and rng.random() < 0.85:
            entry[2:5] = (
                int(rng.integers(FEATURES)),
                str(rng.choice(modes)),
                float(rng.choice(VALUES)),
            )
            entry[5:7] = grow(tree, first, level + 1), grow(tree, first, level + 1)
        else:
            for target in targets_of(tree):
                weight = rng.normal() if signed else rng.random() / trees
                weights.append([tree, entry[1], target, float(weight)])
        return entry[1]

    for tree in range(trees):
        grow(tree, len(nodes), 0)
    node_fields = (
        "treeids nodeids featureids modes values truenodeids falsenodeids missing_value_tracks_true"
    )
    names = [f"nodes_{field}" for field in node_fields.split()]
    names += [f"{prefix}_{field}" for field in ["treeids", "nodeids", "ids", "weights"]]
    columns = [*zip(*nodes, strict=True), *zip(*weights, strict=True)]
    return {name: list(column) for name, column in zip(names, columns, strict=True)}


def regressor(x, **attributes):
    return node("TreeEnsembleRegressor", x, domain=ML, **attributes)


@pytest.mark.parametrize("rows", [0, 1, 8, 29, 1100])
@pytest.mark.parametrize("targets", [1, 5])
def test_regressor(rows, targets):
    case = regressor(samples(rows), n_targets=targets, **forest("target", lambda _: range(targets)))
    case.matches_ort()
    assert case.is_tuned()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_mode(mode, dtype):
    trees = forest("target", lambda _: [0], modes=[mode])
    regressor(samples(50, dtype), n_targets=1, base_values=[0.5], **trees).matches_ort()


@pytest.mark.parametrize("aggregate", ["AVERAGE", "MIN", "MAX"])
def test_aggregates(aggregate):
    trees = forest("target", lambda tree: [tree % 3])
    regressor(
        samples(20), n_targets=3, base_values=[1.0, 2.0, 3.0], aggregate_function=aggregate, **trees
    ).matches_ort()


@pytest.mark.parametrize("transform", ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"])
@pytest.mark.parametrize("targets_of", [lambda _: range(3), lambda tree: [tree % 3]])
def test_multiclass(transform, targets_of):
    trees = forest("class", targets_of, signed=transform != "PROBIT")
    # In float, ONNX Runtime's probit loses half of its digits near 0.5.
    tolerance = 1e-3 if transform == "PROBIT" else 2e-5
    node(
        "TreeEnsembleClassifier",
        samples(37),
        outputs=2,
        domain=ML,
        classlabels_strings=["a", "b", "c"],
        post_transform=transform,
        **trees,
    ).matches_ort(tolerance)


@pytest.mark.parametrize(
    ("signed", "extra"),
    [(False, {}), (True, {}), (True, {"post_transform": "LOGISTIC", "base_values": [0.3]})],
)
def test_binary(signed, extra):
    trees = forest("class", lambda _: [0], signed=signed)
    node(
        "TreeEnsembleClassifier",
        samples(37),
        outputs=2,
        domain=ML,
        classlabels_int64s=[7, 9],
        **trees,
        **extra,
    ).matches_ort()


def indexed(x, **changes):
    """Sends members of {1, 2, -1} to leaf 0, and the rest to a split at 0.1."""
    attributes = {
        "n_targets": 2,
        "tree_roots": [0],
        "nodes_featureids": [0, 1],
        "nodes_modes": numpy_helper.from_array(np.array([6, 0], np.uint8)),
        "nodes_splits": numpy_helper.from_array(np.array([0, 0.1], x.dtype)),
        "nodes_trueleafs": [1, 1],
        "nodes_truenodeids": [0, 1],
        "nodes_falseleafs": [0, 1],
        "nodes_falsenodeids": [1, 2],
        "nodes_missing_value_tracks_true": [1, 0],
        "membership_values": numpy_helper.from_array(np.array([1, 2, -1, 2, np.nan], x.dtype)),
        "leaf_targetids": [0, 1, 1],
        "leaf_weights": numpy_helper.from_array(np.array([1, 2, 3], x.dtype)),
    }
    case = node("TreeEnsemble", x, domain=ML, **attributes | changes)
    case.model.opset_import[1].version = 5
    return case


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_membership(dtype):
    x = samples(200, dtype)
    member = np.isin(x[:, 0], [1, 2, -1]) | np.isnan(x[:, 0])
    rest = np.where(x[:, 1] <= dtype(0.1), 2, 3)
    indexed(x).expect(np.stack([member, ~member * rest], 1).astype(dtype))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_falsenodeids": [0, 2]}, "cycle"),
        ({"nodes_falsenodeids": [2, 2]}, "node 2 is outside"),
        ({"nodes_truenodeids": [-1, 1]}, "leaf -1 is outside"),
        ({"tree_roots": [5]}, "node 5 is outside"),
        ({"leaf_targetids": [0, 1, 2]}, "target 2 is outside"),
        ({"nodes_featureids": [0, FEATURES]}, "read feature 6"),
        ({"nodes_featureids": [0]}, "one length"),
        ({"nodes_modes": numpy_helper.from_array(np.array([6, 6], np.uint8))}, "holds 1 sets"),
    ],
)
def test_bad_references(changes, message):
    indexed(samples(1), **changes).fails(message)


def chain(length, mode, threshold):
    """Both branches of every node but the last lead to the next, so there are 2^length paths."""
    ids = list(range(length + 2))
    return {
        "n_targets": 1,
        "nodes_treeids": [0] * len(ids),
        "nodes_nodeids": ids,
        "nodes_featureids": [0] * len(ids),
        "nodes_modes": [mode] * length + ["LEAF"] * 2,
        "nodes_values_as_tensor": numpy_helper.from_array(np.full(len(ids), threshold)),
        "nodes_truenodeids": [*ids[1:-1], 0, 0],
        "nodes_falsenodeids": [*ids[1:-2], length + 1, 0, 0],
        "target_treeids": [0, 0],
        "target_nodeids": ids[-2:],
        "target_ids": [0, 0],
        "target_weights": [1.0, 0.0],
    }


@pytest.mark.parametrize("length", [1, 20_000])
@pytest.mark.parametrize(
    ("mode", "compare"),
    list(
        zip(
            MODES,
            [np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal],
            strict=True,
        )
    ),
)
def test_shared_nodes_and_thresholds_between_floats(length, mode, compare):
    x = np.nextafter(np.float32(0.1), np.array([[0], [0.1], [1]], np.float32))
    case = regressor(x, **chain(length, mode, 0.1))
    case.model.opset_import[1].version = 3
    case.expect(compare(x.astype(np.float64), 0.1).astype(np.float32))


def test_unknown_node_id():
    trees = forest("target", lambda _: [0])
    trees["nodes_truenodeids"] = [9999] * len(trees["nodes_truenodeids"])
    regressor(normal(1, FEATURES), n_targets=1, **trees).fails("no node with id 9999")
