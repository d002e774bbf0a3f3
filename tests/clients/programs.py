"""Ordinary uses of packages that are built on ONNX Runtime. None of them knows of Ortolan.

Usage: programs.py NAME FOLDER OUTPUT. Pickles the result, with the process's loaded libraries.
"""

import pickle
import sys
from pathlib import Path

import numpy as np

SENTENCES = [
    "The ortolan is a small bird.",
    "A bunting that migrates from Europe to Africa each autumn, mostly by night.",
    "Interest rates rose again.",
]


def fastembed(folder):
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = "Xenova/all-MiniLM-L6-v2"
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=384)
    model = TextEmbedding(
        name, cache_dir=str(folder / "cache"), specific_model_path=str(folder / "minilm"), threads=2
    )
    return np.stack(list(model.embed(SENTENCES)))


def sentence_transformers(folder):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(
        str(folder / "minilm"), backend="onnx", model_kwargs={"file_name": "onnx/model.onnx"}
    )
    return model.encode(SENTENCES)


def optimum(folder):
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    inputs = AutoTokenizer.from_pretrained(folder / "minilm")(
        SENTENCES, padding=True, return_tensors="pt"
    )
    # IO binding passes PyTorch's memory by address.
    model = ORTModelForFeatureExtraction.from_pretrained(
        folder / "minilm", subfolder="onnx", use_io_binding=True
    )
    return model(**inputs).last_hidden_state.numpy()


def magika(folder):
    from magika import Magika

    files = [
        Path(np.lib.format.__file__).with_name("_shape_base_impl.py"),
        folder / "minilm/config.json",
        folder / "page.png",
    ]
    results = Magika().identify_paths(files)
    return [str(result.output.label) for result in results], [result.score for result in results]


def rapidocr(folder):
    from rapidocr import RapidOCR

    result = RapidOCR()(folder / "page.png")
    return list(result.txts), np.array(result.scores), np.array(result.boxes)


def piper(folder):
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(folder / "voice.onnx")
    chunks = voice.synthesize(" ".join(SENTENCES), SynthesisConfig(noise_scale=0, noise_w_scale=0))
    return np.concatenate([chunk.audio_float_array for chunk in chunks])


def silero_vad(folder):
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    model = load_silero_vad(onnx=True)
    audio = torch.from_numpy(np.load(folder / "speech.npy"))
    return get_speech_timestamps(audio, model), model.audio_forward(audio, 16000).numpy()


def quantization_tools(folder):
    """Calibration runs the model through the session API."""
    from onnxruntime.quantization import CalibrationDataReader
    from onnxruntime.quantization.calibrate import create_calibrator

    class Reader(CalibrationDataReader):
        ids = np.array([[101, 2023, 2003, 1037, 4743, 102]])
        feeds = iter([{"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}])

        def get_next(self):
            return next(self.feeds, None)

    calibrator = create_calibrator(
        folder / "minilm/onnx/model.onnx", ["MatMul"], str(folder / "augmented.onnx")
    )
    calibrator.collect_data(Reader())
    ranges = calibrator.compute_data()
    return np.array([ranges[name].range_value for name in sorted(ranges)])


if __name__ == "__main__":
    name, folder, output = sys.argv[1:]
    result = globals()[name](Path(folder))
    Path(output).write_bytes(pickle.dumps((result, Path("/proc/self/maps").read_text())))
