"""Speech synthesis and voice detection. A synthesiser's case is its number of phonemes."""

import json
from pathlib import Path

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
        "style": 0.2 * noise(1, 256, seed=2),
        "speed": np.ones(1, np.float32),
    }


def _write_kokoro_without_phase(path: Path) -> None:
    import onnx

    model = onnx.load(hub_file(_KOKORO, "onnx/model.onnx"))
    (node,) = (n for n in model.graph.node if n.name == "/decoder/decoder/generator/Concat_3")
    magnitude, _phase = node.input
    node.input[1] = magnitude
    onnx.save(model, path)


def _silero_inputs(batch: int, rate: int) -> Feeds:
    frame = 576 * rate // 16000
    return {
        "input": samples.voiced_sound(batch * frame, rate).reshape(batch, frame),
        "state": np.zeros((2, batch, 128), np.float32),
        "sr": np.array(rate, np.int64),
    }


MODELS = [
    Model("piper", sized(_piper_inputs, "52", "9"), find=lambda: hub_file(*_PIPER)),
    # The vocoder is excited by the phases of nearly silent frequencies, which rounding decides: at
    # two optimisation levels, ONNX Runtime's own waveforms differ by more than their height. So
    # this entry checks only the duration and the scale, and the next one checks the values.
    Model(
        "kokoro",
        sized(_kokoro_inputs, "22", "9"),
        find=lambda: hub_file(_KOKORO, "onnx/model.onnx"),
        tolerance=3,
    ),
    # The excitation is still the sine of a long running sum: ONNX Runtime's own gap is 0.4%.
    Model(
        "kokoro-no-phase",
        sized(_kokoro_inputs, "22", "9"),
        export=_write_kokoro_without_phase,
        tolerance=0.02,
    ),
    Model(
        "silero-vad",
        sized(_silero_inputs, "1x16000", "3x8000"),
        find=lambda: package_file("silero_vad", "silero_vad/data/silero_vad.onnx"),
    ),
]
