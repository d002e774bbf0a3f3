"""Inputs that resemble real ones: prose, photographs, printed text and a voiced sound."""

from pydoc_data.topics import topics
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tests.models.catalog.model import hub_file, noise, package_file


def prose(characters: int, start: int = 0) -> str:
    """Returns English text from Python's own manual."""
    text = " ".join(" ".join(topics[name] for name in ("execmodel", "objects", "types")).split())
    return (text * (2 + (start + characters) // len(text)))[start : start + characters]


def tokens(repository: str, batch: int, length: int, padded: bool) -> tuple[Any, Any]:
    """Returns ids and their mask. If `padded`, rows after the first are up to half padding."""
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(hub_file(repository, "tokenizer.json")))
    tokenizer.enable_padding(length=length, pad_id=tokenizer.token_to_id("<pad>") or 0)
    rows = []
    for row in range(batch):
        tokenizer.enable_truncation(length - (length * row // (2 * batch) if padded else 0))
        rows.append(tokenizer.encode(prose(12 * length, 1009 * row)))
    return (
        np.array([row.ids for row in rows], np.int64),
        np.array([row.attention_mask for row in rows], np.int64),
    )


def photographs(batch: int, height: int, width: int) -> NDArray[np.float32]:
    """Returns crops of scikit-learn's two photographs, normalised as for ImageNet."""
    from PIL import Image

    images = []
    for index in range(batch):
        name = ("china", "flower")[index % 2]
        with Image.open(
            package_file("scikit-learn", f"sklearn/datasets/images/{name}.jpg")
        ) as file:
            left, top = 14 * (index // 2 % 16), 9 * (index // 2 % 16)
            images.append(np.asarray(file.resize((width, height), box=(left, top, 640, 427))))
    pixels = (np.stack(images) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)


def printed_text(batch: int, height: int, width: int) -> NDArray[np.float32]:
    """Returns pages with a line of text every 48 pixels, scaled to [-1, 1]."""
    from PIL import Image, ImageDraw

    pages = []
    for index in range(batch):
        page = Image.new("RGB", (width, height), "ivory")
        for top in range(8, height - 30, 48):
            line = prose(width // 16, 211 * index + top)
            ImageDraw.Draw(page).text((6, top), line, "black", font_size=28)
        pages.append(np.asarray(page))
    return np.ascontiguousarray(np.stack(pages).transpose(0, 3, 1, 2) / 127.5 - 1, np.float32)


def voiced_sound(samples: int, rate: int = 16000) -> NDArray[np.float32]:
    """Returns a vowel-like tone whose pitch and loudness waver."""
    time = np.arange(samples) / rate
    phase = 2 * np.pi * np.cumsum(130 + 25 * np.sin(2 * np.pi * 1.3 * time)) / rate
    tone = sum(np.sin(harmonic * phase) / (1 + abs(harmonic - 5)) for harmonic in range(1, 20))
    loudness = 0.06 + 0.05 * np.sin(2 * np.pi * 4 * time)
    return np.asarray(tone * loudness + 0.003 * noise(samples), np.float32)
