"""Runs one runtime in a process of its own, which is stopped whenever another has its turn."""

import contextlib
import copy
import os
import pickle
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from tests.benchmark.runtimes import Runtime
from tests.benchmark.workloads import Repeated, Workload
from tests.models.catalog.model import cache_folder

# Shorter tasks are timed in batches, to keep the clock's own cost out.
_SHORTEST_SAMPLE = 2e-4


class WorkerError(Exception):
    pass


class Worker:
    """The parent's end. `call` runs a method of the child's _Service."""

    def __init__(self) -> None:
        # numpy's idle BLAS threads would otherwise spin beside the runtime's.
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
        # The checkout's Python code gets bytecode, as the installed peers' has.
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        environment["PYTHONPYCACHEPREFIX"] = str(cache_folder().with_name("bytecode"))
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
        )

    def call(self, method: str, *arguments: Any) -> Any:
        process = self._process
        assert process.stdin and process.stdout
        process.send_signal(signal.SIGCONT)
        try:
            pickle.dump((method, arguments), process.stdin)
            process.stdin.flush()
            result, error = pickle.load(process.stdout)
        except (EOFError, BrokenPipeError):
            raise WorkerError(f"ended with status {process.wait()}") from None
        process.send_signal(signal.SIGSTOP)
        if error:
            raise WorkerError(error)
        return result

    def close(self) -> None:
        self._process.kill()
        with contextlib.suppress(BrokenPipeError):
            self._process.communicate()


class _Service:
    def start(self, workload: Workload, runtime: Runtime) -> Any:
        """Loads the model and returns its outputs."""
        self._task = workload.start(runtime)
        outputs = copy.deepcopy(self._task())
        self._latest = 0.0
        return outputs

    def sample(self, seconds: float) -> list[float]:
        """Repeats the task for about that long, and returns its times."""
        task, clock = self._task, time.perf_counter
        end = clock() + seconds
        if self._latest < seconds:
            # Brings back the caches and the threads that the other runtimes displaced.
            start = clock()
            task()
            self._latest = clock() - start
        times: list[float] = []
        while not times or clock() < end:
            batch = range(1 + int(_SHORTEST_SAMPLE / self._latest))
            start = clock()
            for _ in batch:
                task()
            self._latest = (clock() - start) / len(batch)
            times.append(self._latest)
        return times

    def cold_start(self, workload: Repeated, runtime: Runtime) -> tuple[Any, float, float]:
        """Returns the first outputs, the seconds to import, load and run, and the peak bytes."""
        start = time.perf_counter()
        self._task = workload.start(runtime)
        outputs = self._task()
        seconds = time.perf_counter() - start
        (peak,) = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
        return outputs, seconds, 1024 * float(peak)


def _serve() -> None:
    # Keep what a runtime prints out of the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    service = _Service()
    while sys.stdin.buffer.peek(1):
        method, arguments = pickle.load(sys.stdin.buffer)
        try:
            reply = getattr(service, method)(*arguments), None
        except Exception as error:
            reply = None, f"{type(error).__name__}: {error}"
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    _serve()
