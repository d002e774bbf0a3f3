"""Text encoders and a file classifier. A case is batch x length; "-padded" rows are ragged."""

import functools
from pathlib import Path

import numpy as np

from tests.models.catalog import conversions, samples
from tests.models.catalog.exporters import export
from tests.models.catalog.model import Cases, Feeds, Model, hub_file, package_file, sized

_MINILM = "Xenova/all-MiniLM-L6-v2"
_BERT = "google-bert/bert-base-uncased"
_DISTILBERT = "distilbert/distilbert-base-uncased"
_ROBERTA = "FacebookAI/roberta-base"


def encoder_inputs(
    batch: int, length: int, repository: str = _MINILM, padded: bool = False
) -> Feeds:
    ids, mask = samples.tokens(repository, batch, length, padded)
    feeds = {"input_ids": ids, "attention_mask": mask}
    if repository in (_MINILM, _BERT):
        feeds["token_type_ids"] = np.zeros_like(ids)
    return feeds


def _cases(repository: str, *shapes: str) -> Cases:
    return {
        **sized(functools.partial(encoder_inputs, repository=repository), *shapes),
        "3x37-padded": functools.partial(encoder_inputs, 3, 37, repository, padded=True),
    }


def _encoder(name: str, repository: str, attention: str = "sdpa", dynamo: bool = False) -> Model:
    def write(path: Path) -> None:
        import transformers

        module = transformers.AutoModel.from_pretrained(repository, attn_implementation=attention)
        example = encoder_inputs(2, 9, repository, padded=True)
        export(
            path,
            module,
            lambda model, *inputs: model(**dict(zip(example, inputs))).last_hidden_state,
            example,
            ["last_hidden_state"],
            {name: {0: "batch", 1: "length"} for name in example},
            dynamo,
        )

    return Model(name, _cases(repository, "1x128", "1x16"), export=write)


def _file_bytes(batch: int) -> Feeds:
    rows = [list(samples.prose(2048, 3001 * row).encode()[:2048]) for row in range(batch)]
    return {"bytes": np.array(rows, np.int32)}


_minilm = Model(
    "minilm",
    _cases(_MINILM, "1x128", "1x16", "8x256"),
    find=lambda: hub_file(_MINILM, "onnx/model.onnx"),
)
_short = _cases(_MINILM, "1x128", "1x16")
_bert_eager = _encoder("bert-base-eager", _BERT, attention="eager")

MODELS = [
    _minilm,
    # A last-bit difference before a quantisation becomes a whole step of 1/255 after it. At two
    # optimisation levels, ONNX Runtime differs from itself by 7%.
    Model(
        "minilm-int8",
        _short,
        find=lambda: hub_file(_MINILM, "onnx/model_quantized.onnx"),
        tolerance=0.15,
    ),
    # These three are converted here with the tools that made the hub's files of the same names.
    Model("minilm-q4", _short, export=lambda path: conversions.to_four_bits(_minilm.path(), path)),
    Model("minilm-bnb4", _short, export=lambda path: conversions.to_bnb4(_minilm.path(), path)),
    # Runtimes differ in where they round to the 11 bits of a float16.
    Model(
        "minilm-fp16",
        _short,
        export=lambda path: conversions.to_half(_minilm.path(), path),
        tolerance=5e-3,
    ),
    _encoder("bert-base", _BERT),
    _encoder("bert-base-dynamo", _BERT, dynamo=True),
    _bert_eager,
    Model(
        "bert-base-optimized",
        _bert_eager.cases,
        export=lambda path: conversions.optimize_bert(_bert_eager.path(), path),
    ),
    _encoder("distilbert", _DISTILBERT),
    _encoder("roberta", _ROBERTA),
    Model(
        "magika",
        sized(_file_bytes, "1", "5"),
        find=lambda: package_file("magika", "magika/models/standard_v3_3/model.onnx"),
    ),
]
