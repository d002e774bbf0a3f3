"""`ortolan compare`."""

import dataclasses
import importlib.util
import os
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

import ortolan
from ortolan import errors
from ortolan.cli.inputs import InputRecipe, input_options, show_inputs
from ortolan.cli.loading import Loader, loader_options
from ortolan.cli.report import Report, duration, progress, reporting, say, table
from ortolan.cli.results import Results, difference

_ROUNDS = 4
# Long enough for one runtime's idle workers to stop spinning before the other's turn.
_PAUSE_SECONDS = 0.1


@dataclasses.dataclass
class _Peer:
    name: str
    load: Callable[[Path], Any]


def _find_peer(against: str | None, loader: Loader) -> _Peer:
    if against != "reference" and importlib.util.find_spec("onnxruntime"):
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        # Under `ortolan exec` that import gives Ortolan.
        if onnxruntime.InferenceSession is not ortolan.InferenceSession:

            def load(model: Path) -> Any:
                options = loader.options(onnxruntime)
                options.log_severity_level = 3
                return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

            return _Peer(f"ONNX Runtime {onnxruntime.__version__}", load)
    if against == "onnxruntime":
        raise errors.NotFound("ONNX Runtime is not installed, or `ortolan exec` has replaced it")
    plain = dataclasses.replace(loader, backend="reference", precision="f32", optimization="none")
    return _Peer("the reference backend", plain.load)


def _results(session: Any, feed: dict[str, Any]) -> Results:
    return dict(zip((arg.name for arg in session.get_outputs()), session.run(None, feed)))


def _median_times(sessions: Sequence[Any], feed: dict[str, Any], seconds: float) -> list[float]:
    """Times the sessions in turns, so that a change in the machine's load meets them all."""
    times: list[list[float]] = [[] for _ in sessions]
    with progress("Timing", _ROUNDS * len(sessions)) as advance:
        for _ in range(_ROUNDS):
            for session, own in zip(sessions, times):
                time.sleep(_PAUSE_SECONDS)
                now = time.perf_counter()
                end = now + seconds / _ROUNDS
                while now < end:
                    session.run(None, feed)
                    start, now = now, time.perf_counter()
                    own.append((now - start) * 1000)
                advance()
    return [statistics.median(own) for own in times]


def _number(value: float | None) -> str:
    return "inf" if value is None else f"{value:.2g}"


def _show(data: dict[str, Any]) -> None:
    show_inputs(data["inputs"])
    rows = [
        (o["name"], "", "", o["mismatch"])
        if o["mismatch"]
        else (
            o["name"],
            _number(o["absolute"]),
            _number(o["relative"]),
            "same" if o["matches"] else "differs",
        )
        for o in data["outputs"]
    ]
    table("Largest differences", ["Output", ">Absolute", ">Relative", "Result"], rows)
    if data["matches"]:
        say(f"The outputs match {data['against']} within {data['tolerance']:g}.", "green")
    else:
        say(f"The outputs differ from {data['against']} by more than {data['tolerance']:g}.", "red")
    if node := data["first_divergence"]:
        amount = node["mismatch"] or f"relative difference {_number(node['relative'])}"
        say(
            f'They part at node "{node["node"]}" ({node["op_type"]}), '
            f'in "{node["output"]}": {amount}.'
        )
        if node["op_type"].startswith(("Random", "Bernoulli", "Multinomial")):
            say("That node draws random numbers, so this is to be expected.")
        elif node["only_when_fused"]:
            say("That happens only when the node is fused with those before it.")
    elif data["search_failure"]:
        say(f"No node is to blame: {data['search_failure']}")
    if speed := data["speed"]:
        say(
            f"Ortolan {duration(speed['ortolan_ms'])}, "
            f"{data['against']} {duration(speed['peer_ms'])}: "
            f"{speed['speedup']:.2f}x the speed. Threads: {data['threads']}."
        )


@click.command("compare")
@reporting
@loader_options
@input_options
@click.option(
    "--against",
    type=click.Choice(["onnxruntime", "reference"]),
    help="[default: onnxruntime, if it is installed]",
)
@click.option(
    "--tolerance",
    type=click.FloatRange(0),
    default=1e-4,
    show_default=True,
    help="The largest difference allowed, relative to the output's largest value.",
)
@click.option(
    "--seconds",
    type=click.FloatRange(0),
    default=2.0,
    show_default=True,
    help="How long to time each runtime. 0 skips the timing.",
)
def command(
    loader: Loader, recipe: InputRecipe, against: str | None, tolerance: float, seconds: float
) -> Report:
    """Check a model's outputs and speed against ONNX Runtime or the reference backend.

    If the outputs differ, it looks for the first node at which they part, and exits with 1.
    """
    session = loader.load_with_progress()
    inputs = recipe.make(session)
    peer = _find_peer(against, dataclasses.replace(loader, threads=session.threads))
    with progress("Comparing"):
        actual = inputs.run(session)
        try:
            peer_session = peer.load(loader.model)
            expected = _results(peer_session, inputs.feed)
        except Exception as error:
            raise errors.Fail(
                f"Ortolan runs this model, but {peer.name} does not: {error}"
            ) from error
    differences = {
        arg.name: difference(value, expected[arg.name])
        for arg, value in zip(session.get_outputs(), actual)
    }
    matches = all(entry.within(tolerance) for entry in differences.values())
    data: dict[str, Any] = {
        "against": peer.name,
        "threads": session.threads,
        "tolerance": tolerance,
        "inputs": inputs.describe(),
        "outputs": [
            {"name": name, "matches": entry.within(tolerance)} | entry.describe()
            for name, entry in differences.items()
        ],
        "matches": matches,
        "first_divergence": None,
        "search_failure": None,
        "speed": None,
    }
    if seconds:
        ours_ms, peer_ms = _median_times([session, peer_session], inputs.feed, seconds)
        data["speed"] = {"ortolan_ms": ours_ms, "peer_ms": peer_ms, "speedup": peer_ms / ours_ms}
    if not matches:
        del session, peer_session
        data |= _search(loader, peer, inputs.feed, tolerance)
    return Report(data, _show, found_fault=not matches)


def _search(loader: Loader, peer: _Peer, feed: dict[str, Any], tolerance: float) -> dict[str, Any]:
    from ortolan.cli.divergence import first_divergence

    try:
        with progress("Looking for the first node that differs"):
            node = first_divergence(
                loader.model,
                lambda path: _results(loader.load(path), feed),
                lambda path: _results(peer.load(path), feed),
                tolerance,
            )
    except Exception as error:
        # The verdict stands without it.
        return {"search_failure": f"the search failed: {error}"}
    if node is None:
        return {"search_failure": f"they agree once {peer.name} runs the nodes one by one"}
    return {"first_divergence": node}
