import io

import numpy as np
import pytest
from PIL import Image

from tests.operators.network.nodes import node

MODES = {
    "BMP": ["RGB", "L", "P", "1", "RGBA"],
    "JPEG": ["RGB", "L"],
    "JPEG2000": ["RGB", "L", "RGBA"],
    "PNG": ["RGB", "L", "P", "1", "RGBA"],
    "PPM": ["RGB", "L", "1"],
    "TIFF": ["RGB", "L", "P"],
    "WEBP": ["RGB"],
}


def encode(kind, mode="RGB"):
    pixels = np.random.default_rng(0).integers(256, size=(13, 21, 4), dtype=np.uint8)
    image = Image.fromarray(pixels)
    file = io.BytesIO()
    (image if mode == "RGBA" else image.convert("RGB").convert(mode)).save(file, kind)
    return file.getvalue()


def decoder(file, **attributes):
    return node("ImageDecoder", np.frombuffer(file, np.uint8), **attributes)


@pytest.mark.parametrize(("kind", "mode"), [(kind, mode) for kind in MODES for mode in MODES[kind]])
def test_matches_pillow(kind, mode):
    file = encode(kind, mode)
    image = Image.open(io.BytesIO(file)).convert("RGB")
    decoder(file).expect(np.array(image))
    decoder(file, pixel_format="BGR").expect(np.array(image)[..., ::-1])
    decoder(file, pixel_format="Grayscale").expect(np.array(image.convert("L"))[..., None])


def test_text_pnm():
    decoder(b"P2 # grey\n2 1\n4\n1 4").expect(np.array([[[64] * 3, [255] * 3]], np.uint8))


@pytest.mark.parametrize("kind", MODES)
def test_cut_off_files(kind):
    file = encode(kind)
    for length in (14, len(file) // 2):
        decoder(file[:length]).fails("image")


def test_other_input():
    decoder(b"").fails("is not a BMP")
    decoder(b"P6 999999 999999 255 x").fails("999999 by 999999")
