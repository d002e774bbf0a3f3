"""What a row times. A workload is plain data, which goes to each runtime's own process."""

import ctypes
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from tests.benchmark import native
from tests.benchmark.runtimes import Run, Runtime
from tests.models.catalog.model import Feeds

# Does the work once, and returns the outputs to check.
Task = Callable[[], Sequence[Any]]


class Workload(Protocol):
    def start(self, runtime: Runtime) -> Task: ...


@dataclasses.dataclass
class Repeated:
    path: str
    feeds: Feeds

    def start(self, runtime: Runtime) -> Task:
        return functools.partial(runtime.open(self.path, self.feeds), self.feeds)


@dataclasses.dataclass
class ThroughC:
    """Many runs from a C loop, of a model from the float matrix "x" to "y"."""

    path: str
    x: Any
    runs: int

    def start(self, runtime: Runtime) -> Task:
        if runtime.name == "openvino":
            raise ValueError("it has another C API")
        (library,) = native.package_folder(runtime.name).glob("*/libonnxruntime.so.1*")
        client, y = native.library(), np.empty(1024, np.float32)
        x_pointer, y_pointer = (ctypes.c_void_p(array.ctypes.data) for array in (self.x, y))
        client.OpenClient(
            bytes(library.resolve()), self.path.encode(), runtime.threads, x_pointer, *self.x.shape
        )
        return lambda: [y[: client.RunClient(self.runs, y_pointer, len(y))]]


@dataclasses.dataclass
class Stream:
    """Inputs of different shapes, one after another."""

    path: str
    inputs: list[Feeds]

    def start(self, runtime: Runtime) -> Task:
        run = runtime.open(self.path)
        return lambda: [run(feeds)[0] for feeds in self.inputs]


def _decode(run: Run, steps: list[Feeds], state: dict[str, Any], past: list[str]) -> list[Any]:
    """Runs each step on the cache of the one before, and returns the last logits.

    The tokens are given, not taken from the logits, so that every runtime does the same work.
    """
    for step in steps:
        logits, *present = run(state | step)
        np.argmax(logits[:, -1])
        state = state | dict(zip(past, present, strict=True))
    return [logits]


@dataclasses.dataclass
class Generation:
    """A prompt, then one token at a time."""

    path: str
    empty_cache: Feeds
    steps: list[Feeds]

    def start(self, runtime: Runtime) -> Task:
        run = runtime.open(self.path)
        return lambda: _decode(run, self.steps, self.empty_cache, list(self.empty_cache))


@dataclasses.dataclass
class Transcription:
    """An encoder, then its decoder one token at a time."""

    encoder: str
    decoder: str
    source: Feeds
    # The decoder's input for each of the encoder's outputs, or None if it takes none.
    wiring: list[str | None]
    steps: list[Feeds]

    def start(self, runtime: Runtime) -> Task:
        encode, decode = runtime.open(self.encoder, self.source), runtime.open(self.decoder)
        past = [name for name in self.wiring if name and name.startswith("past.")]

        def task() -> Sequence[Any]:
            state = {name: value for name, value in zip(self.wiring, encode(self.source)) if name}
            return _decode(decode, self.steps, state, past)

        return task


def count_flops(workload: Workload) -> float | None:
    """Returns the operations in the products and convolutions of a plain run, done directly."""
    import ortolan

    if not isinstance(workload, Repeated | Stream):
        return None
    session = ortolan.InferenceSession(workload.path)
    inputs = workload.inputs if isinstance(workload, Stream) else [workload.feeds]
    return sum(step.flops for feeds in inputs for step in session.profile(feeds)) or None
