"""scikit-learn pipelines and LightGBM, fitted on seeded data. A case is a number of rows."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tests.models.catalog import samples
from tests.models.catalog.model import Feeds, Model, noise, sized

_FEATURES = 30
_TRAINING_ROWS = 4000


def _numbers(rows: int, seed: int = 1) -> Feeds:
    return {"x": noise(rows, _FEATURES, seed=seed)}


def _sentences(rows: int, seed: int = 1) -> Feeds:
    return {
        "x": np.array([[samples.prose(90, 97 * row + 13 * seed)] for row in range(rows)], object)
    }


def _categories(rows: int, seed: int = 1) -> Feeds:
    # Only test rows have the last word, so that it is an unknown category.
    words = ["red", "green", "blue", "amber", "violet"][: 4 + seed]
    return {"x": np.random.default_rng(seed).choice(words, (rows, 3)).astype(object)}


def _score(x: Any) -> Any:
    """Returns a target that depends on many of the features, and not linearly."""
    if x.dtype == object:
        return np.array([sum(map(len, row)) % 5 + " ".join(row).count("e") for row in x])
    return np.sin(x @ noise(_FEATURES, 4, seed=2) / 4).sum(axis=1) + x[:, 0] * x[:, 1]


def _classes(x: Any, count: int) -> Any:
    score = _score(x)
    return np.digitize(score, np.quantile(score, np.arange(1, count) / count))


def _pipeline(
    name: str,
    make: Callable[[Any], Any],
    data: Callable[..., Feeds] = _numbers,
    classes: int = 2,
    zipmap: bool = False,
    rows: int = _TRAINING_ROWS,
) -> Model:
    """`make` builds the estimator from the sklearn module. With no classes it is a regressor."""

    def write(path: Path) -> None:
        import skl2onnx
        import sklearn

        x = data(rows, seed=0)["x"]
        estimator = make(sklearn)
        estimator.fit(
            x[:, 0] if data is _sentences else x, _classes(x, classes) if classes else _score(x)
        )
        types = skl2onnx.common.data_types
        kind = types.StringTensorType if x.dtype == object else types.FloatTensorType
        options = {id(estimator): {"zipmap": zipmap}} if classes else {}
        if data is _sentences:
            # The default is a locale that need not be installed.
            options[id(estimator[0])] = {"locale": "C"}
        model = skl2onnx.convert_sklearn(
            estimator, name, [("x", kind([None, x.shape[1]]))], options=options
        )
        path.write_bytes(model.SerializeToString())

    return Model(name, sized(data, "1000", "1"), export=write)


def _forest(sklearn: Any) -> Any:
    return sklearn.ensemble.RandomForestClassifier(100, max_depth=10, random_state=0)


def _boosting(sklearn: Any) -> Any:
    return sklearn.ensemble.GradientBoostingRegressor(max_depth=6, max_features=8, random_state=0)


def _text(sklearn: Any) -> Any:
    return sklearn.pipeline.make_pipeline(
        sklearn.feature_extraction.text.TfidfVectorizer(ngram_range=(1, 2)),
        sklearn.linear_model.LogisticRegression(),
    )


def _one_hot(sklearn: Any) -> Any:
    return sklearn.pipeline.make_pipeline(
        sklearn.preprocessing.OneHotEncoder(handle_unknown="ignore"),
        sklearn.linear_model.LogisticRegression(),
    )


def _svm(sklearn: Any) -> Any:
    return sklearn.pipeline.make_pipeline(
        sklearn.preprocessing.StandardScaler(), sklearn.svm.SVC(probability=True, random_state=0)
    )


def _write_lightgbm(path: Path) -> None:
    import lightgbm
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    x = _numbers(_TRAINING_ROWS, seed=0)["x"]
    estimator = lightgbm.LGBMClassifier(random_state=0, verbose=-1, n_jobs=1).fit(x, _classes(x, 3))
    inputs = [("x", FloatTensorType([None, _FEATURES]))]
    model = onnxmltools.convert_lightgbm(estimator, initial_types=inputs, zipmap=False)
    path.write_bytes(model.SerializeToString())


MODELS = [
    _pipeline("random-forest", _forest),
    _pipeline("random-forest-zipmap", _forest, classes=3, zipmap=True),
    _pipeline("gradient-boosting", _boosting, classes=0),
    _pipeline("text-pipeline", _text, _sentences, classes=3, rows=300),
    _pipeline("one-hot-pipeline", _one_hot, _categories),
    _pipeline("svm-pipeline", _svm, classes=3, rows=600),
    Model("lightgbm", sized(_numbers, "1000", "1"), export=_write_lightgbm),
]
