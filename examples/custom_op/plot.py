"""Runs a custom-op library and `ortolan.Log` without ONNX Runtime, and plots both against NumPy."""

import argparse
import sys

import matplotlib.figure
import numpy as np
import onnx.parser

import ortolan


def run(domain: str, call: str, library: str, x: np.ndarray) -> np.ndarray:
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["{domain}" : 1]>
        graph (float[n] x) => (float[n] y) {{ y = {domain}.{call}(x) }}""")
    with ortolan.CustomOpSession(model, library=library) as session:
        return np.asarray(session.run(None, {"x": x})[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the library built from leaky_relu.cc")
    parser.add_argument("image", help="where to write the plot")
    arguments = parser.parse_args()

    x = np.linspace(-4, 4, 41, dtype=np.float32)
    positive = np.linspace(0.05, 4, 41, dtype=np.float32)
    leaky = run("example", "LeakyRelu<alpha=0.1>", arguments.library, x)
    log = run("ortolan", "Log", ortolan.plugin_path(), positive)
    assert "onnxruntime" not in sys.modules

    figure = matplotlib.figure.Figure(figsize=(9, 4), layout="constrained")
    curves = [
        ("example.LeakyRelu", x, leaky, np.where(x < 0, np.float32(0.1) * x, x)),
        ("ortolan.Log", positive, log, np.log(positive)),
    ]
    for axes, (title, inputs, actual, expected) in zip(figure.subplots(1, 2), curves):
        axes.plot(inputs, expected, label="NumPy")
        axes.plot(inputs, actual, ".", label=title)
        axes.legend()
        print(f"{title}: largest difference from NumPy {np.abs(actual - expected).max():.1e}")
    figure.savefig(arguments.image)


if __name__ == "__main__":
    main()
