"""Checks the outputs of a row in each runtime, then measures the runtimes in alternation."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tests.benchmark.rows import Row
from tests.benchmark.runtimes import Runtime
from tests.benchmark.worker import Worker, WorkerError
from tests.benchmark.workloads import Workload
from tests.models.compare import largest_error

BASELINE = "onnxruntime"
_TURN_SECONDS = 0.1
_FEWEST_ROUNDS = 3
# bf16 keeps 8 bits of each operand. The table gives the error; this only catches nonsense.
_BF16_TOLERANCE = 0.25


@dataclasses.dataclass
class Measurement:
    """One runtime's result. It has a `value` or a `failure`."""

    value: float | None = None
    samples: int = 0
    # From ONNX Runtime's outputs, as a share of the largest value.
    error: float | None = None
    failure: str | None = None


@dataclasses.dataclass
class Result:
    row: str
    # "ms" or "MB"
    unit: str
    threads: int
    runtimes: dict[str, Measurement]
    # Whether it counts towards the geometric mean.
    averaged: bool
    # Ortolan's rate of arithmetic, over the most that so many cores can do in float.
    share_of_peak: float | None = None


class _Contest:
    """The samples of several runtimes, which drop out when they fail."""

    def __init__(self, row: Row, runtimes: Sequence[Runtime]) -> None:
        self._row = row
        # The baseline goes first, so that the others can be checked against it.
        self._runtimes = sorted(runtimes, key=lambda runtime: runtime.name != BASELINE)
        self._measurements = {runtime.name: Measurement() for runtime in runtimes}
        self._expected: Any = None

    def standing(self) -> list[Runtime]:
        return [r for r in self._runtimes if not self._measurements[r.name].failure]

    def rounds(self, seconds: float) -> Iterator[Runtime]:
        end = time.monotonic() + seconds
        count = 0
        while self.standing() and (count < _FEWEST_ROUNDS or time.monotonic() < end):
            yield from self.standing()
            count += 1

    @contextlib.contextmanager
    def turn(self, runtime: Runtime) -> Iterator[None]:
        try:
            yield
        except WorkerError as error:
            self._measurements[runtime.name].failure = str(error)

    def check(self, runtime: Runtime, outputs: Any) -> None:
        if runtime.name == BASELINE:
            self._expected = outputs
        if self._expected is None:
            raise WorkerError("there is no result from ONNX Runtime to check against")
        error = self._measurements[runtime.name].error = largest_error(outputs, self._expected)
        tolerance = _BF16_TOLERANCE if runtime.precision == "bf16" else self._row.model.tolerance
        if error > tolerance:
            raise WorkerError(f"outputs differ from ONNX Runtime's by {error:.1e}")

    def result(self, name: str, unit: str, scale: float, samples: dict[str, list[float]]) -> Result:
        measurements = dict(self._measurements)
        for runtime in self.standing():
            values = samples[runtime.name]
            measurements[runtime.name] = dataclasses.replace(
                measurements[runtime.name],
                value=scale * float(np.percentile(values, 25)),
                samples=len(values),
            )
        averaged = self._row.averaged and unit == "ms"
        return Result(name, unit, self._runtimes[0].threads, measurements, averaged)


def _warm(row: Row, workload: Workload, contest: _Contest, seconds: float) -> list[Result]:
    times: dict[str, list[float]] = {runtime.name: [] for runtime in contest.standing()}
    with contextlib.ExitStack() as stack:
        workers = {name: stack.enter_context(contextlib.closing(Worker())) for name in times}
        for runtime in contest.standing():
            with contest.turn(runtime):
                contest.check(runtime, workers[runtime.name].call("start", workload, runtime))
        for runtime in contest.rounds(seconds):
            with contest.turn(runtime):
                times[runtime.name] += workers[runtime.name].call("sample", _TURN_SECONDS)
    return [contest.result(row.name, "ms", 1e3, times)]


def _cold(row: Row, workload: Workload, contest: _Contest, seconds: float) -> list[Result]:
    times: dict[str, list[float]] = {runtime.name: [] for runtime in contest.standing()}
    peaks: dict[str, list[float]] = {name: [] for name in times}
    for runtime in contest.rounds(seconds):
        with contest.turn(runtime), contextlib.closing(Worker()) as worker:
            outputs, elapsed, peak = worker.call("cold_start", workload, runtime)
            contest.check(runtime, outputs)
            times[runtime.name].append(elapsed)
            peaks[runtime.name].append(peak)
    return [
        contest.result(row.name, "ms", 1e3, times),
        contest.result(f"{row.model.name} peak memory", "MB", 1e-6, peaks),
    ]


def measure(
    row: Row, workload: Workload, runtimes: Sequence[Runtime], seconds: float
) -> list[Result]:
    return (_cold if row.cold else _warm)(row, workload, _Contest(row, runtimes), seconds)
