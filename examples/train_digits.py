"""Trains the quickstart's model: a small network that reads a digit from 12 x 12 pixels.

Usage: train_digits.py OUTPUT.onnx
"""

import sys

import numpy as np
import onnx
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

SIDE = 12
HIDDEN = 48
Array = NDArray[np.float64]

MODEL = f"""
<ir_version: 10, opset_import: ["": 21]>
digits (float[batch, {SIDE}, {SIDE}] pixels) => (float[batch, 10] probabilities) {{
    flat = Flatten(pixels)
    linear = Gemm(flat, w1, b1)
    hidden = Relu(linear)
    logits = Gemm(hidden, w2, b2)
    probabilities = Softmax(logits)
}}
"""


def draw(digit: int, random: np.random.Generator) -> Array:
    """Prints the digit at a random size, weight, place and slant."""
    image = Image.new("L", (48, 48))
    font = ImageFont.load_default(int(random.integers(42, 58)))
    x, y = 24 + random.uniform(-4, 4, 2)
    stroke = int(random.integers(3))
    ImageDraw.Draw(image).text((x, y), str(digit), 255, font, "mm", stroke_width=stroke)
    image = image.rotate(random.uniform(-15, 15)).reduce(48 // SIDE)
    return np.asarray(image, np.float64).ravel() / 255


def train(random: np.random.Generator) -> dict[str, Array]:
    labels = np.arange(2000) % 10
    images = np.stack([draw(int(label), random) for label in labels])
    w1, b1 = random.normal(0, 0.1, (SIDE * SIDE, HIDDEN)), np.zeros(HIDDEN)
    w2, b2 = random.normal(0, 0.1, (HIDDEN, 10)), np.zeros(10)

    for batch in random.integers(len(labels), size=(3000, 32)):
        x = images[batch] + random.normal(0, 0.2, (len(batch), SIDE * SIDE))
        hidden = np.maximum(x @ w1 + b1, 0)
        scores = np.exp(hidden @ w2 + b2)
        # A step down the gradient of the cross-entropy.
        step2 = 0.003 * (scores / scores.sum(axis=1, keepdims=True) - np.eye(10)[labels[batch]])
        step1 = step2 @ w2.T * (hidden > 0)
        w2 -= hidden.T @ step2
        b2 -= step2.sum(axis=0)
        w1 -= x.T @ step1
        b1 -= step1.sum(axis=0)
    return {"w1": w1, "b1": b1, "w2": w2, "b2": b2}


if __name__ == "__main__":
    model = onnx.parser.parse_model(MODEL)
    for name, weights in train(np.random.default_rng(0)).items():
        tensor = onnx.numpy_helper.from_array(weights.astype(np.float32), name)
        model.graph.initializer.append(tensor)
    onnx.save(model, sys.argv[1])
