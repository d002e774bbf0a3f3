"""Times the custom-op host, the lent kernels and the execution provider beside their peers."""

import contextlib
import re
import time
from collections.abc import Callable

import click
import numpy as np

import ortolan
from tests.benchmark.runtimes import Runtime
from tests.benchmark.worker import Worker
from tests.models.catalog import MODELS
from tests.models.compare import largest_error
from tests.plugins.contestant import Contestant
from tests.plugins.support import build, floats, model

# By title. The others are compared with the first.
Contest = dict[str, Contestant]


def log() -> Contest:
    graph = "g (float[n] x) => (float[n] y) {{ y = {}(x) }}"
    own = model(graph.format("Log")).SerializeToString()
    lent = model(graph.format("ortolan.Log"), ortolan=1).SerializeToString()
    feeds = {"x": np.exp(floats(1_000_000))}
    return {
        "ORT's Log": Contestant("onnxruntime", own, feeds),
        "ortolan.Log in ORT": Contestant("onnxruntime", lent, feeds, ortolan.plugin_path()),
        "ortolan.Log in Ortolan": Contestant("ortolan", lent, feeds, ortolan.plugin_path()),
    }


def custom_nodes(count: int) -> Contest:
    library = build("//examples/custom_op:libleaky_relu.so")
    nodes = " ".join(f"v{i + 1} = example.LeakyRelu(v{i})" for i in range(count))
    graph = f"g (float[4] v0) => (float[4] v{count}) {{ {nodes} }}"
    arguments = model(graph, example=1).SerializeToString(), {"v0": np.abs(floats(4))}, library
    return {
        "ORT": Contestant("onnxruntime", *arguments),
        "Ortolan": Contestant("ortolan", *arguments),
    }


def provider(name: str, case: str) -> Contest:
    arguments = str(MODELS[name].path()), MODELS[name].inputs(case)
    return {
        "Ortolan": Contestant("ortolan", *arguments),
        "the provider in ORT": Contestant("onnxruntime", *arguments, on_provider=True),
        "ORT": Contestant("onnxruntime", *arguments),
    }


CONTESTS: dict[str, Callable[[], Contest]] = {
    "log of 1M floats": log,
    "1 custom node": lambda: custom_nodes(1),
    "100 custom nodes": lambda: custom_nodes(100),
    "minilm 1x128": lambda: provider("minilm", "1x128"),
    "resnet50": lambda: provider("resnet50", next(iter(MODELS["resnet50"].cases))),
}


def measure(contest: Contest, threads: int, seconds: float) -> dict[str, float]:
    """Checks that the outputs agree, and returns the lower quartile of each one's times."""
    times: dict[str, list[float]] = {title: [] for title in contest}
    with contextlib.ExitStack() as stack:
        workers = {title: stack.enter_context(contextlib.closing(Worker())) for title in contest}
        first, *others = (
            workers[title].call("start", entry, Runtime(entry.host, threads, "f32"))
            for title, entry in contest.items()
        )
        if (error := max(largest_error(outputs, first) for outputs in others)) > 1e-4:
            raise click.ClickException(f"the outputs differ by {error:.1e}")
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for title, worker in workers.items():
                times[title] += worker.call("sample", 0.1)
    return {title: float(np.percentile(samples, 25)) for title, samples in times.items()}


@click.command(help=__doc__)
@click.argument("patterns", nargs=-1)
@click.option("--threads", "-t", type=click.IntRange(1), multiple=True, default=(1, 2))
@click.option("--seconds", type=click.FloatRange(0.1), default=6, help="For each contest.")
def main(patterns: tuple[str, ...], threads: tuple[int, ...], seconds: float) -> None:
    click.echo("| Case | Threads | Run by | µs | Speed beside the first |\n|---|---|---|---|---|")
    for name in filter(re.compile("|".join(patterns)).search, CONTESTS):
        contest = CONTESTS[name]()
        for count in threads:
            times = measure(contest, count, seconds)
            first = next(iter(times.values()))
            for title, value in times.items():
                click.echo(
                    f"| {name} | {count} | {title} | {1e6 * value:.2f} | {first / value:.2f} |"
                )


if __name__ == "__main__":
    main()
