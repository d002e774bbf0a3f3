"""Speech synthesis and voice detection. A synthesiser's case is its number of phonemes."""

import json

import numpy as np

from tests.models.catalog import samples
from tests.models.catalog.model import Feeds, Model, hub_file, noise, package_file, sized

_PIPER = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
_KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
_PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ, ænd ɹˈʌnz ɐwˈeɪ."


def _piper_inputs(length: int) -> Feeds:
    table = json.loads(hub_file(_PIPER[0], _PIPER[1] + ".json").read_text())["phoneme_id_map"]
    ids = [table[symbol][0] for symbol in "_".join(f"^{_PHONEMES[:length]}$")]
    return {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        # The first and last scale the model's noise.
        "scales": np.array([0, 1, 0], np.float32),
    }


def _kokoro_inputs(length: int) -> Feeds:
    table = json.loads(hub_file(_KOKORO, "tokenizer.json").read_text())["model"]["vocab"]
    return {
        "input_ids": np.array([[0, *(table[s] for s in _PHONEMES[:length]), 0]], np.int64),
        "style": 0.1 * noise(1, 256),
        "speed": np.ones(1, np.float32),
    }


def _silero_inputs(batch: int, rate: int) -> Feeds:
    frame = 576 * rate // 16000
    return {
        "input": samples.voiced_sound(batch * frame, rate).reshape(batch, frame),
        "state": np.zeros((2, batch, 128), np.float32),
        "sr": np.array(rate, np.int64),
    }


MODELS = [
    Model("piper", sized(_piper_inputs, "52", "9"), find=lambda: hub_file(*_PIPER)),
    Model(
        "kokoro",
        sized(_kokoro_inputs, "22", "9"),
        find=lambda: hub_file(_KOKORO, "onnx/model.onnx"),
    ),
    Model(
        "silero-vad",
        sized(_silero_inputs, "1x16000", "3x8000"),
        find=lambda: package_file("silero_vad", "silero_vad/data/silero_vad.onnx"),
    ),
]
