import numpy as np
import pytest

from tests.operators.network.nodes import MICROSOFT, node

TEXTS = np.array(["The quick,  brown föx", "", " a;b;;cc ", "Ünï ß"], object)


@pytest.mark.parametrize("mark", [0, 1])
@pytest.mark.parametrize(
    "attributes",
    [
        {"tokenexp": "[a-zA-Z0-9_]+", "mincharnum": 1},
        {"tokenexp": r"\pL+", "mincharnum": 3},
        {"tokenexp": ".", "mincharnum": 1},
        {"tokenexp": "z+", "mincharnum": 1},
        {"separators": [""], "mincharnum": 1},
        {"separators": [" ", "[,;]"], "mincharnum": 2},
    ],
)
def test_tokenizer(mark, attributes):
    node(
        "Tokenizer", TEXTS.reshape(2, 2), domain=MICROSOFT, mark=mark, pad_value="#", **attributes
    ).matches_ort()


@pytest.mark.parametrize("delimiter", ["", " ", ";;"])
@pytest.mark.parametrize("limit", [-1, 0, 2])
def test_split_follows_python(delimiter, limit):
    rows = [text.split(delimiter or None, limit) for text in TEXTS]
    width = max(map(len, rows))
    padded = np.array([row + [""] * (width - len(row)) for row in rows], object)
    node("StringSplit", TEXTS, outputs=2, delimiter=delimiter, maxsplit=limit).expect(
        padded, np.array([len(row) for row in rows])
    )


def test_normalizer_needs_no_locale():
    x = np.array([["ÉTÉ", "straße", "Ωmega"]], object)
    node(
        "StringNormalizer", x, case_change_action="UPPER", stopwords=["été"], locale="xx_XX"
    ).expect(np.array([["STRAßE", "ΩMEGA"]], object))


def test_bad_pattern():
    node("RegexFullMatch", TEXTS, pattern="(").fails("not a regular expression")


GRAMS = {
    "ngram_counts": [0, 3, 7],
    "ngram_indexes": [2, 0, 1, 5, 4, 3],
    "weights": [0.5, 2.0, 3.0, 4.0, 5.0, 6.0],
}
POOL = [0, 1, 3, 0, 1, 2, 2, 1, 0, 1]


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize(("low", "high", "skip"), [(1, 1, 2), (1, 3, 0), (2, 3, 2), (1, 2, 100)])
def test_tf_idf(mode, low, high, skip):
    x = np.random.default_rng(0).integers(5, size=(3, 40))
    shared = {
        "mode": mode,
        "min_gram_length": low,
        "max_gram_length": high,
        "max_skip_count": skip,
        **GRAMS,
    }
    node("TfIdfVectorizer", x, pool_int64s=POOL, **shared).matches_ort()
    node(
        "TfIdfVectorizer",
        x[0].astype(str).astype(object),
        pool_strings=list(map(str, POOL)),
        **shared,
    ).matches_ort()


def test_tf_idf_with_a_short_pool():
    node(
        "TfIdfVectorizer",
        np.arange(3),
        pool_int64s=POOL[:5],
        mode="TF",
        min_gram_length=1,
        max_gram_length=1,
        max_skip_count=0,
        **GRAMS,
    ).fails("whole 2-grams")
