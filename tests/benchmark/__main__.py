"""The benchmark's command line."""

import dataclasses
import importlib.metadata
import json
import os
import re
import sys
from pathlib import Path

import click
import tqdm

from tests.benchmark import chart, native, report
from tests.benchmark.measure import BASELINE, Result, measure
from tests.benchmark.rows import ROWS, Suite
from tests.benchmark.runtimes import RUNTIMES, Runtime
from tests.benchmark.workloads import count_flops

_SECONDS_PER_CORE_ROW = 18
_SECONDS_PER_ROW = 6


def _machine(peers: list[str]) -> dict[str, str]:
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = {RUNTIMES[name]: importlib.metadata.version(name) for name in peers}
    return {"processor": processors[0], "cores": str(len(os.sched_getaffinity(0))), **versions}


@click.command()
@click.argument("patterns", nargs=-1)
@click.option(
    "--suite",
    type=click.Choice(Suite, case_sensitive=False),
    help="core: five rows, the default. dense: convolutional networks and transformers. "
    "repeated: every plain repeated run. all: generation, start-up and memory too, the default "
    "with PATTERNS. untuned: six other architectures.",
)
@click.option("--threads", "-t", type=click.IntRange(1), multiple=True, default=(1, 2))
@click.option(
    "--budget",
    type=click.FloatRange(0),
    help="Seconds of timing to share among the rows. Each still gets three rounds.",
)
@click.option("--precision", type=click.Choice(["f32", "bf16"]), default="f32", help="Not for ORT.")
@click.option("--openvino/--no-openvino", default=True)
@click.option("--json", "json_path", type=click.Path(allow_dash=True), help="Also write JSON here.")
@click.option("--chart", "chart_path", type=click.Path(), help="Also draw the ratios in this SVG.")
@click.option("--list", "only_list", is_flag=True, help="Print the rows and stop.")
def main(
    patterns: tuple[str, ...],
    suite: Suite | None,
    threads: tuple[int, ...],
    budget: float | None,
    precision: str,
    openvino: bool,
    json_path: str | None,
    chart_path: str | None,
    only_list: bool,
) -> None:
    """Times Ortolan, ONNX Runtime and OpenVINO in turn, after checking their outputs.

    PATTERNS are regular expressions that choose rows by name. The exit status is 1 if Ortolan
    fails on a row or gives a wrong result.
    """
    suite = suite or (Suite.ALL if patterns or only_list else Suite.CORE)
    rows = [
        row for row in ROWS if suite.includes(row.suite) and re.search("|".join(patterns), row.name)
    ]
    if not rows:
        raise click.UsageError("No row matches. --list shows the rows.")
    if only_list:
        click.echo("\n".join(f"{row.suite.name.lower():9}{row.name}" for row in rows))
        return

    names = [name for name in RUNTIMES if openvino or name != "openvino"]
    usual = _SECONDS_PER_CORE_ROW if suite is Suite.CORE else _SECONDS_PER_ROW
    seconds = (usual if budget is None else budget / len(rows)) / len(threads)
    peak = native.peak_flops()
    results: list[Result] = []
    for row in (progress := tqdm.tqdm(rows, unit="row", leave=False, disable=None)):
        progress.set_description(row.name)
        workload = row.workload()
        flops = None if row.cold else count_flops(workload)
        for count in threads:
            runtimes = [Runtime(n, count, "f32" if n == BASELINE else precision) for n in names]
            results += measure(row, workload, runtimes, seconds)
            if flops and (milliseconds := results[-1].runtimes[report.SUBJECT].value):
                results[-1].share_of_peak = flops / (milliseconds / 1e3) / (peak * count)

    peers = [name for name in names if name != report.SUBJECT]
    machine = _machine(peers) | {"precision": precision, "peak GFLOP/s a core": f"{peak / 1e9:.0f}"}
    if chart_path:
        chart.draw(results, chart_path)
    if json_path:
        document = {
            "machine": machine,
            "results": [dataclasses.asdict(result) for result in results],
            "ratios": {
                name: {peer: report.ratio(row, peer) for peer in peers}
                for name, row in report.by_row(results).items()
            },
            "geometric_means": {peer: report.overall(results, peer)[0] for peer in peers},
        }
        with click.open_file(json_path, "w") as file:
            json.dump(document, file, indent=2)
    if json_path != "-":
        click.echo(", ".join(f"{key}: {value}" for key, value in machine.items()) + "\n")
        click.echo(report.markdown(results))
    sys.exit(any(result.runtimes[report.SUBJECT].failure for result in results))


main(prog_name="tools/benchmark")
