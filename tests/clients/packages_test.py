"""Packages that are built on ONNX Runtime give its results under `ortolan exec`."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.models.catalog.model import hub_file

PROGRAMS = Path(__file__).with_name("programs.py")
LINES = ["The ortolan is a small bird", "It weighs about 25 grams"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clients")
    (folder / "minilm/onnx").mkdir(parents=True)
    for name in (
        "onnx/model.onnx",
        "config.json",
        "tokenizer.json",
        "tokenizer_config.json",
        "special_tokens_map.json",
    ):
        shutil.copy(hub_file("Xenova/all-MiniLM-L6-v2", name), folder / "minilm" / name)
    for suffix in (".onnx", ".onnx.json"):
        voice = hub_file(
            "rhasspy/piper-voices", f"en/en_US/ljspeech/medium/en_US-ljspeech-medium{suffix}"
        )
        shutil.copy(voice, folder / f"voice{suffix}")
    page = Image.new("RGB", (640, 200), "white")
    ImageDraw.Draw(page).text((20, 30), "\n".join(LINES), "black", font_size=40, spacing=40)
    page.save(folder / "page.png")
    return folder


def run(program, folder, *prefix):
    output = folder / "result.pickle"
    subprocess.run([*prefix, sys.executable, "-P", PROGRAMS, program, folder, output], check=True)
    return pickle.loads(output.read_bytes())


def on_both(program, folder):
    """The program's result on Ortolan and on ONNX Runtime, each proven to have run alone."""
    actual, libraries = run(program, folder, sys.executable, "-m", "ortolan", "exec")
    assert "libortolan" in libraries and "onnxruntime" not in libraries
    expected, libraries = run(program, folder)
    assert "onnxruntime_pybind11_state" in libraries and "libortolan" not in libraries
    return actual, expected


def assert_close(actual, expected, tolerance=1e-4):
    np.testing.assert_allclose(
        actual, expected, rtol=0, atol=tolerance * np.abs(expected).max(), strict=True
    )


@pytest.mark.parametrize(
    "program", ["fastembed", "sentence_transformers", "optimum", "quantization_tools"]
)
def test_minilm(program, folder):
    assert_close(*on_both(program, folder))


def test_magika(folder):
    actual, expected = on_both("magika", folder)
    assert actual[0] == expected[0] == ["python", "json", "png"]
    assert_close(actual[1], expected[1])


def test_rapidocr(folder):
    actual, expected = on_both("rapidocr", folder)
    assert actual[0] == expected[0] == LINES
    assert_close(actual[1], expected[1])
    np.testing.assert_array_equal(actual[2], expected[2])


def test_piper(folder):
    actual, expected = on_both("piper", folder)
    assert len(expected) > 3 * 22050
    assert_close(actual, expected)


def test_silero_vad(folder):
    speech = run("piper", folder)[0]
    at_16_khz = np.interp(np.arange(0, len(speech), 22050 / 16000), np.arange(len(speech)), speech)
    silence = np.zeros(16000)
    np.save(folder / "speech.npy", np.concatenate([silence, at_16_khz, silence], dtype=np.float32))
    actual, expected = on_both("silero_vad", folder)
    assert actual[0] == expected[0] and expected[0][0]["start"] > 12000
    assert_close(actual[1], expected[1])
