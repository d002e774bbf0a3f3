"""`ortolan run`."""

import statistics
import time
import zipfile
from pathlib import Path
from typing import Any

import click
import numpy as np

from ortolan._interop import Array
from ortolan.cli.inputs import InputRecipe, input_options, show_inputs
from ortolan.cli.loading import Loader, loader_options
from ortolan.cli.report import Report, duration, progress, reporting, say, shape_text, table
from ortolan.cli.results import finite_or_none, flatten

_PREVIEW = 6


def _describe(name: str, array: Array) -> dict[str, Any]:
    first = array.flat[:_PREVIEW].tolist()
    # As text where JSON has no number.
    first = [
        str(x)
        if isinstance(x, complex | float) and (isinstance(x, complex) or not np.isfinite(x))
        else x
        for x in first
    ]
    ordered = array.size > 0 and array.dtype.kind in "fiub"
    return {
        "name": name,
        "dtype": "string" if array.dtype.kind == "U" else str(array.dtype),
        "shape": list(array.shape),
        "min": finite_or_none(array.min()) if ordered else None,
        "max": finite_or_none(array.max()) if ordered else None,
        "first": first,
    }


def _save(path: Path, arrays: dict[str, Array]) -> None:
    # numpy.savez takes names as keywords, and so cannot save one called "file".
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array)


def _brief(value: object) -> str:
    return "" if value is None else f"{value:.5g}" if isinstance(value, float) else str(value)[:40]


def _show(data: dict[str, Any]) -> None:
    show_inputs(data["inputs"])
    rows = [
        (
            o["name"],
            o["dtype"],
            shape_text(o["shape"]),
            _brief(o["min"]),
            _brief(o["max"]),
            " ".join(map(_brief, o["first"])),
        )
        for o in data["outputs"]
    ]
    table("Outputs", ["Name", "Type", "Shape", ">Min", ">Max", "First values"], rows)
    say(
        f"Backend {data['backend']}, threads {data['threads']}. "
        f"Loading {duration(data['load_ms'])}, first run {duration(data['first_run_ms'])}."
    )
    if data["median_ms"] is not None:
        say(f"Median of the later runs {duration(data['median_ms'])}.")


@click.command("run")
@reporting
@loader_options
@input_options
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save the outputs in this .npz file.",
)
@click.option("-n", "--runs", type=click.IntRange(1), default=1, help="How many times to run.")
def command(loader: Loader, recipe: InputRecipe, output: Path | None, runs: int) -> Report:
    """Run a model on inputs from files, or on random ones."""
    start = time.perf_counter()
    session = loader.load_with_progress()
    load_ms = (time.perf_counter() - start) * 1000
    inputs = recipe.make(session)
    times = []
    with progress("Running", runs) as advance:
        for _ in range(runs):
            start = time.perf_counter()
            results = inputs.run(session)
            times.append((time.perf_counter() - start) * 1000)
            advance()
    arrays = dict(
        part
        for arg, result in zip(session.get_outputs(), results)
        for part in flatten(arg.name, result)
    )
    if output:
        _save(output, arrays)
    data = {
        "backend": session.backend,
        "threads": session.threads,
        "inputs": inputs.describe(),
        "outputs": [_describe(name, array) for name, array in arrays.items()],
        "load_ms": load_ms,
        "first_run_ms": times[0],
        "median_ms": statistics.median(times[1:]) if runs > 1 else None,
    }
    return Report(data, _show)
