"""The rows of the benchmark."""

import dataclasses
import enum
from collections.abc import Callable

import numpy as np

from tests.benchmark.workloads import (
    Generation,
    Repeated,
    Stream,
    ThroughC,
    Transcription,
    Workload,
)
from tests.models.catalog import MODELS, Model, decoders, text, untuned

_MODELS = MODELS | {model.name: model for model in untuned.MODELS}


class Suite(enum.IntEnum):
    """Each suite includes those before it, but for the last, which stands alone."""

    CORE = enum.auto()
    DENSE = enum.auto()
    REPEATED = enum.auto()
    ALL = enum.auto()
    UNTUNED = enum.auto()

    def includes(self, other: "Suite") -> bool:
        return other is self if self is Suite.UNTUNED else other <= self


@dataclasses.dataclass(frozen=True)
class Row:
    name: str
    model: Model
    suite: Suite
    workload: Callable[[], Workload]
    # Measures a fresh process: its time to the first result, and its peak memory.
    cold: bool = False
    # False for a variant that is there to be compared with another row.
    averaged: bool = True


def _repeated(name: str, case: str, suite: Suite = Suite.REPEATED) -> Row:
    model = _MODELS[name]
    return Row(
        f"{name} {case}", model, suite, lambda: Repeated(str(model.path()), model.inputs(case))
    )


def _variant(name: str, case: str) -> Row:
    return dataclasses.replace(_repeated(name, case), averaged=False)


def _mlp_through_c() -> Workload:
    return ThroughC(str(MODELS["mlp"].path()), MODELS["mlp"].inputs("1x32")["x"], runs=1000)


def _cold(name: str, case: str) -> Row:
    return dataclasses.replace(_repeated(name, case, Suite.ALL), name=f"{name} start-up", cold=True)


def _random_lengths() -> Workload:
    lengths = np.random.default_rng(0).permutation(np.arange(8, 129))[:32]
    return Stream(str(MODELS["minilm"].path()), [text.encoder_inputs(1, int(n)) for n in lengths])


def _generation(name: str, architecture: decoders.Architecture, prompt: int, new: int) -> Row:
    def workload() -> Workload:
        ids = architecture.tokens(1, prompt + new)
        bounds = [0, *range(prompt, prompt + new + 1)]
        steps = [
            {
                "input_ids": ids[:, start:end].copy(),
                "attention_mask": np.ones((1, end), np.int64),
                "position_ids": np.arange(start, end)[None],
            }
            for start, end in zip(bounds, bounds[1:])
        ]
        return Generation(str(MODELS[name].path()), architecture.cache("past", 1, 0), steps)

    return Row(f"{name} {prompt}+{new} tokens", MODELS[name], Suite.ALL, workload)


def _transcription() -> Workload:
    encoder, decoder = MODELS["whisper-encoder"], MODELS["whisper-decoder"]
    whisper = decoders.WHISPER
    taken = decoder.inputs("1x24x1")
    outputs = ["logits", "encoded", *whisper.names("past"), *whisper.names("cross")]
    return Transcription(
        str(encoder.path()),
        str(decoder.path()),
        encoder.inputs("1"),
        [name if name in taken else None for name in outputs],
        [{"input_ids": np.array([[token]])} for token in whisper.tokens(1, 100)[0]],
    )


ROWS = [
    _repeated("resnet18", "1x224x224", Suite.CORE),
    _repeated("resnet50", "1x224x224", Suite.CORE),
    _repeated("resnet50", "8x224x224", Suite.DENSE),
    _repeated("resnet50-int8", "1x224x224", Suite.DENSE),
    _repeated("mobilenetv2", "1x224x224", Suite.DENSE),
    _repeated("efficientnet-b0", "1x224x224", Suite.DENSE),
    _repeated("ocr-detector", "1x640x640", Suite.DENSE),
    _repeated("vit-base", "1x224x224", Suite.DENSE),
    _repeated("minilm", "1x16", Suite.CORE),
    _repeated("minilm", "1x128", Suite.CORE),
    _repeated("minilm", "8x256", Suite.DENSE),
    Row("minilm 32 random lengths", MODELS["minilm"], Suite.DENSE, _random_lengths),
    _repeated("minilm-int8", "1x128", Suite.DENSE),
    _repeated("bert-base", "1x128", Suite.CORE),
    _variant("minilm-fp16", "1x128"),
    _variant("minilm-subnormal", "1x16"),
    _repeated("ocr-recognizer", "1x48x320"),
    _repeated("magika", "1"),
    _repeated("random-forest", "1000"),
    _repeated("random-forest", "1"),
    _repeated("gradient-boosting", "1000"),
    _repeated("gradient-boosting", "1"),
    _repeated("elementwise-chain", "1024x1024"),
    _repeated("mlp", "1x32"),
    Row("mlp 1x32, 1000 runs through C", MODELS["mlp"], Suite.REPEATED, _mlp_through_c),
    _repeated("lstm", "1x100x128"),
    _repeated("silero-vad", "1x16000"),
    _repeated("piper", "52"),
    _repeated("kokoro", "22"),
    Row("whisper-tiny 30 s, 100 tokens", MODELS["whisper-decoder"], Suite.ALL, _transcription),
    _generation("gpt2", decoders.GPT2, 512, 256),
    _generation("smollm2-q4-int8", decoders.SMOLLM2, 128, 0),
    _generation("smollm2-q4-int8", decoders.SMOLLM2, 8, 64),
    _cold("resnet50", "1x224x224"),
    _cold("minilm", "1x128"),
    _cold("bert-base", "1x128"),
    *(_repeated(model.name, untuned.CASE, Suite.UNTUNED) for model in untuned.MODELS),
]
