"""`ortolan profile`."""

import functools
import importlib.util
import shutil
import statistics
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from ortolan import StepTiming, errors
from ortolan.cli.inputs import InputRecipe, Inputs, input_options, show_inputs
from ortolan.cli.loading import Loader, loader_options
from ortolan.cli.report import Report, duration, progress, reporting, say, table, text

_BAR_WIDTH = 12
_TRACED_RUNS = 3


def _own_times(steps: Sequence[StepTiming]) -> Iterator[tuple[StepTiming, int]]:
    """Each step with its duration less that of its subgraphs, whose steps end before it."""
    at_depth: Counter[int] = Counter()
    for step in steps:
        yield step, max(step.duration_ns - at_depth.pop(step.depth + 1, 0), 0)
        at_depth[step.depth] += step.duration_ns


def _row(milliseconds: float, flops: float, calls: int, **names: str) -> dict[str, Any]:
    gflops = flops / milliseconds / 1e6 if flops and milliseconds else None
    return names | {"calls": calls, "ms": milliseconds, "flops": flops, "gflops_per_second": gflops}


def _by_step(runs: Sequence[Sequence[StepTiming]]) -> list[dict[str, Any]]:
    """The median over the runs of each node's total time, in the order of execution."""
    totals: defaultdict[tuple[str, str, str], list[list[float]]] = defaultdict(
        lambda: [[0, 0, 0] for _ in runs]
    )
    for index, steps in enumerate(runs):
        for step, own_ns in _own_times(steps):
            total = totals[step.node, step.op_type, step.backend][index]
            total[:] = total[0] + own_ns / 1e6, total[1] + step.flops, total[2] + 1
    rows = []
    for (node, op_type, backend), per_run in totals.items():
        milliseconds, flops, calls = map(statistics.median, zip(*per_run))
        rows.append(
            _row(milliseconds, flops, round(calls), node=node, op_type=op_type, backend=backend)
        )
    return rows


def _by_operator(steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
    groups = defaultdict(list)
    for step in steps:
        groups[step["op_type"], step["backend"]].append(step)
    return _slowest(
        [
            _row(
                *(sum(step[key] for step in group) for key in ("ms", "flops", "calls")),
                op_type=op_type,
                backend=backend,
            )
            for (op_type, backend), group in groups.items()
        ]
    )


def _slowest(rows: list[dict[str, Any]], count: int | None = None) -> list[dict[str, Any]]:
    return sorted(rows, key=lambda row: -row["ms"])[:count]


def _write_trace(loader: Loader, inputs: Inputs, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        options = loader.options()
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/trace"
        session = loader.load(options=options)
        for _ in range(_TRACED_RUNS):
            inputs.run(session)
        shutil.copyfile(session.end_profiling(), path)


def _draw_chart(data: dict[str, Any], top: int, title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    panels = [
        ("op_type", "By operator", data["operators"][:top]),
        ("node", "Slowest steps", _slowest(data["steps"], top)),
    ]
    heights = [len(rows) + 3 for _, _, rows in panels]
    figure = Figure(figsize=(10, 0.25 * sum(heights) + 1), layout="constrained")
    if path.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise errors.InvalidArgument(
            f"{path} does not name an image type, such as .png, .svg or .pdf"
        )
    figure.suptitle(f"{title}: {duration(data['total_ms'])} a run", parse_math=False)
    for axes, (key, heading, rows) in zip(figure.subplots(2, height_ratios=heights), panels):
        bars = axes.barh(range(len(rows)), [row["ms"] for row in rows])
        axes.bar_label(
            bars,
            [f"{_rate(row)} GFLOP/s" if _rate(row) else "" for row in rows],
            padding=3,
            fontsize=8,
        )
        axes.set_yticks(
            range(len(rows)),
            [text(row[key]).plain[-50:] for row in rows],
            parse_math=False,
            fontsize=8,
        )
        axes.invert_yaxis()
        axes.margins(x=0.15, y=0.01)
        axes.set(title=heading, xlabel="ms")
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)


def _rate(row: dict[str, Any]) -> str:
    return "" if row["gflops_per_second"] is None else f"{row['gflops_per_second']:.1f}"


def _show(data: dict[str, Any], top: int) -> None:
    def figures(row: dict[str, Any]) -> list[object]:
        share = row["ms"] / (data["total_ms"] or 1)
        return [
            row["op_type"],
            row["backend"],
            row["calls"],
            duration(row["ms"]),
            _rate(row),
            f"{share:.1%}",
            "#" * round(share * _BAR_WIDTH),
        ]

    show_inputs(data["inputs"])
    headers = ["Operator", "Backend", ">Calls", ">Time", ">GFLOP/s", ">Share", ""]
    table(
        "Slowest steps",
        ["Node", *headers[:-1]],
        [(row["node"], *figures(row)[:-1]) for row in _slowest(data["steps"], top)],
    )
    table("By operator", headers, map(figures, data["operators"]))
    say(
        f"{len(data['steps'])} steps take {duration(data['total_ms'])}. Threads: {data['threads']}."
    )


@click.command("profile")
@reporting
@loader_options
@input_options
@click.option(
    "-n",
    "--runs",
    type=click.IntRange(1),
    default=20,
    show_default=True,
    help="How many runs to take the median of.",
)
@click.option(
    "--top", type=click.IntRange(1), default=15, show_default=True, help="How many steps to show."
)
@click.option(
    "--trace",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a Chrome trace, which Perfetto opens too.",
)
@click.option(
    "--chart",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw a chart in this .png, .svg or .pdf file.",
)
def command(
    loader: Loader, recipe: InputRecipe, runs: int, top: int, trace: Path | None, chart: Path | None
) -> Report:
    """Show the time and the GFLOP/s of each step of a model."""
    if chart and not importlib.util.find_spec("matplotlib"):
        raise errors.NotFound("--chart needs matplotlib: pip install matplotlib")
    session = loader.load_with_progress()
    inputs = recipe.make(session)
    timings = []
    with progress("Profiling", runs) as advance:
        # The first run prepares the plan.
        inputs.run(session)
        for _ in range(runs):
            timings.append(session.profile(inputs.feed))
            advance()
    steps = _by_step(timings)
    data = {
        "threads": session.threads,
        "inputs": inputs.describe(),
        "total_ms": sum(step["ms"] for step in steps),
        "steps": steps,
        "operators": _by_operator(steps),
    }
    session.close()
    if trace:
        with progress("Tracing"):
            _write_trace(loader, inputs, trace)
    if chart:
        _draw_chart(data, top, loader.model.name, chart)
    return Report(data, functools.partial(_show, top=top))
