"""Generative models with a key-value cache.

A decoder takes `input_ids` and `past.LAYER.key` and `.value`, and returns `logits` and the longer
`present.LAYER.key` and `.value`. Its case is batch x past tokens x new tokens. Whisper and T5 are
two graphs each. The encoder also takes the first decoding step, and returns `logits`, `encoded`,
`present.*` and `cross.*`; the decoder takes those that it needs under the same names.
"""

import dataclasses
import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tests.models.catalog import conversions, samples
from tests.models.catalog.exporters import EXPORTERS, export
from tests.models.catalog.model import Feeds, Model, hub_file, noise, sized


@dataclasses.dataclass(frozen=True)
class Architecture:
    repository: str
    layers: int
    # Key-value heads, each of 64 channels.
    heads: int

    def names(self, kind: str) -> list[str]:
        return [f"{kind}.{n}.{part}" for n in range(self.layers) for part in ("key", "value")]

    def cache(self, kind: str, batch: int, length: int) -> Feeds:
        """Returns a cache of random numbers."""
        names = enumerate(self.names(kind))
        return {name: 0.5 * noise(batch, self.heads, length, 64, seed=n) for n, name in names}

    def tokens(self, batch: int, length: int) -> Any:
        return samples.tokens(self.repository, batch, length + 8, padded=False)[0][
            :, 4 : 4 + length
        ]


GPT2 = Architecture("openai-community/gpt2", layers=12, heads=12)
SMOLLM2 = Architecture("HuggingFaceTB/SmolLM2-135M-Instruct", layers=30, heads=3)
WHISPER = Architecture("openai/whisper-tiny", layers=4, heads=6)
T5 = Architecture("google-t5/t5-small", layers=6, heads=8)


def _to_cache(tensors: Any) -> Any:
    import transformers

    cache = transformers.DynamicCache()
    for key, value in zip(tensors[::2], tensors[1::2]):
        # Cache.update would put a concatenation with an empty tensor into the graph.
        layer = transformers.cache_utils.DynamicLayer()
        layer.lazy_initialization(key)
        layer.keys, layer.values = key, value
        cache.layers.append(layer)
    return cache


def _from_cache(cache: Any) -> list[Any]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def _causal_inputs(architecture: Architecture, batch: int, past: int, new: int) -> Feeds:
    return {
        "input_ids": architecture.tokens(batch, new),
        "attention_mask": np.ones((batch, past + new), np.int64),
        "position_ids": np.tile(np.arange(past, past + new), (batch, 1)),
        **architecture.cache("past", batch, past),
    }


def _plain_causal_mask(cache_position: Any, kv_length: int, attention_mask: Any, **_: Any) -> Any:
    """Does what transformers does with torch.vmap, which the TorchScript exporter cannot trace."""
    import torch

    mask = (torch.arange(kv_length) <= cache_position[:, None])[None, None]
    return mask if attention_mask is None else mask & attention_mask[:, None, None, :]


def _load(kind: str, architecture: Architecture) -> Any:
    import torch
    import transformers

    transformers.AttentionMaskInterface.register("sdpa", _plain_causal_mask)
    return getattr(transformers, kind).from_pretrained(architecture.repository, dtype=torch.float32)


def _causal(name: str, architecture: Architecture, dynamo: bool) -> Model:
    def call(model: Any, ids: Any, mask: Any, positions: Any, *past: Any) -> Any:
        result = model(
            ids, attention_mask=mask, position_ids=positions, past_key_values=_to_cache(past)
        )
        return result.logits, *_from_cache(result.past_key_values)

    def write(path: Path) -> None:
        dynamic = {
            "input_ids": {0: "batch", 1: "new"},
            "attention_mask": {0: "batch", 1: "total"},
            "position_ids": {0: "batch", 1: "new"},
            **{name: {0: "batch", 2: "past"} for name in architecture.names("past")},
        }
        module = _load("AutoModelForCausalLM", architecture)
        outputs = ["logits", *architecture.names("present")]
        export(path, module, call, inputs(2, 5, 3), outputs, dynamic, dynamo)

    inputs = functools.partial(_causal_inputs, architecture)
    return Model(name, sized(inputs, "1x512x1", "1x0x128", "2x7x3"), export=write)


def _whisper_features(batch: int) -> Feeds:
    from transformers import WhisperFeatureExtractor

    sounds = [samples.voiced_sound(16000 * 30 // (1 + row)) for row in range(batch)]
    return {
        "source": np.array(WhisperFeatureExtractor()(sounds, sampling_rate=16000).input_features)
    }


def _t5_tokens(batch: int, length: int) -> Feeds:
    return {"source": samples.tokens(T5.repository, batch, length, padded=False)[0]}


def _encoder(
    name: str,
    architecture: Architecture,
    kind: str,
    source: Callable[..., Feeds],
    shapes: tuple[str, str],
    dynamo: bool,
) -> Model:
    def inputs(batch: int, *sizes: int) -> Feeds:
        config = json.loads(hub_file(architecture.repository, "config.json").read_text())
        start = np.full((batch, 1), config["decoder_start_token_id"], np.int64)
        return {**source(batch, *sizes), "input_ids": start}

    def call(model: Any, features: Any, ids: Any) -> Any:
        result = model(features, decoder_input_ids=ids, use_cache=True)
        return (
            result.logits,
            result.encoder_last_hidden_state,
            *_from_cache(result.past_key_values.self_attention_cache),
            *_from_cache(result.past_key_values.cross_attention_cache),
        )

    def write(path: Path) -> None:
        free = {0: "batch", 1: "length"} if architecture is T5 else {0: "batch"}
        outputs = [
            "logits",
            "encoded",
            *architecture.names("present"),
            *architecture.names("cross"),
        ]
        dynamic = {"source": free, "input_ids": {0: "batch"}}
        export(path, _load(kind, architecture), call, cases[shapes[1]](), outputs, dynamic, dynamo)

    cases = sized(inputs, *shapes)
    return Model(name, cases, export=write)


def _decoder(name: str, architecture: Architecture, kind: str, source: int, dynamo: bool) -> Model:
    def inputs(batch: int, past: int, new: int) -> Feeds:
        return {
            "input_ids": architecture.tokens(batch, new),
            "encoded": noise(batch, source, 64 * architecture.heads),
            **architecture.cache("past", batch, past),
            **architecture.cache("cross", batch, source),
        }

    def call(model: Any, ids: Any, encoded: Any, *caches: Any) -> Any:
        import transformers

        past, cross = caches[: len(caches) // 2], caches[len(caches) // 2 :]
        cache = transformers.EncoderDecoderCache(_to_cache(past), _to_cache(cross))
        result = model(encoder_outputs=(encoded,), decoder_input_ids=ids, past_key_values=cache)
        return result.logits, *_from_cache(result.past_key_values.self_attention_cache)

    def write(path: Path) -> None:
        dynamic = {
            "input_ids": {0: "batch"},
            "encoded": {0: "batch", 1: "source"},
            **{name: {0: "batch", 2: "past"} for name in architecture.names("past")},
            **{name: {0: "batch", 2: "source"} for name in architecture.names("cross")},
        }
        outputs = ["logits", *architecture.names("present")]
        export(path, _load(kind, architecture), call, inputs(2, 5, 1), outputs, dynamic, dynamo)

    def declared_inputs(*sizes: int) -> Feeds:
        """Leaves out `encoded` where the exporter found no use for it."""
        import onnx

        graph = onnx.load(model.path(), load_external_data=False).graph
        feeds = inputs(*sizes)
        return {value.name: feeds[value.name] for value in graph.input}

    model = Model(name, sized(declared_inputs, "1x24x1", "3x2x1"), export=write)
    return model


def _for_exporter(suffix: str, dynamo: bool) -> list[Model]:
    whisper = (WHISPER, "WhisperForConditionalGeneration")
    t5 = (T5, "T5ForConditionalGeneration")
    return [
        _causal(f"gpt2{suffix}", GPT2, dynamo),
        _encoder(f"whisper-encoder{suffix}", *whisper, _whisper_features, ("1", "2"), dynamo),
        _decoder(f"whisper-decoder{suffix}", *whisper, 1500, dynamo),
        _encoder(f"t5-encoder{suffix}", *t5, _t5_tokens, ("1x64", "3x19"), dynamo),
        _decoder(f"t5-decoder{suffix}", *t5, 64, dynamo),
    ]


_smollm2 = _causal("smollm2", SMOLLM2, dynamo=False)


def _after_real_prompt(batch: int, past: int, new: int) -> Feeds:
    """Takes the cache from ONNX Runtime's own run of the prompt.

    On a short cache of random numbers the 4-bit model is so ill-conditioned that ONNX Runtime is
    itself 8e-5 from the reference backend, which leaves it no use as an oracle at 1e-4.
    """
    import onnxruntime

    ids = SMOLLM2.tokens(batch, past + new)
    prompt = _causal_inputs(SMOLLM2, batch, 0, past) | {"input_ids": ids[:, :past].copy()}
    cache = onnxruntime.InferenceSession(_smollm2.path()).run(SMOLLM2.names("present"), prompt)
    feeds = _causal_inputs(SMOLLM2, batch, past, new) | {"input_ids": ids[:, past:].copy()}
    return feeds | dict(zip(SMOLLM2.names("past"), cache, strict=True))


MODELS = [
    *(model for suffix, dynamo in EXPORTERS.items() for model in _for_exporter(suffix, dynamo)),
    _smollm2,
    Model(
        "smollm2-q4",
        {**_smollm2.cases, **sized(_after_real_prompt, "2x7x3")},
        export=lambda path: conversions.to_four_bits(_smollm2.path(), path),
    ),
    # Accuracy level 4 lets a runtime round the activations to 8 bits, in blocks of its choosing.
    # That moves ONNX Runtime's own outputs by 6%, and by far more on a cache of random numbers.
    Model(
        "smollm2-q4-int8",
        sized(functools.partial(_causal_inputs, SMOLLM2), "1x0x128", "2x0x9"),
        export=lambda path: conversions.to_four_bits(_smollm2.path(), path, accuracy_level=4),
        tolerance=0.1,
    ),
]
