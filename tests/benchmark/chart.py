"""Draws each row's ratio to ONNX Runtime."""

from collections.abc import Sequence

from tests.benchmark import report
from tests.benchmark.measure import BASELINE, Result


def draw(results: Sequence[Result], path: str) -> None:
    from matplotlib import pyplot

    rows = report.by_row([result for result in results if result.averaged]).items()
    bars = sorted((ratio, name) for name, row in rows if (ratio := report.ratio(row, BASELINE)))
    mean, _ = report.overall(results, BASELINE)
    if mean is None:
        return

    pyplot.rcParams.update({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "ortolan"})
    figure, axes = pyplot.subplots(figsize=(7.5, 0.8 + 0.21 * len(bars)), layout="constrained")
    drawn = axes.barh([name for _, name in bars], [ratio for ratio, _ in bars], color="#3b78b5")
    axes.bar_label(drawn, fmt="%.2f", padding=3)
    axes.axvline(1, color="#444444", linewidth=1)
    axes.margins(x=0.07, y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel(f"Speed as a multiple of ONNX Runtime's. The geometric mean is {mean:.2f}.")
    figure.savefig(path, metadata={"Date": None, "Creator": None})
