"""Times MiniLM on lengths that a session has not seen, against the same lengths repeated.

tools/python -m tests.benchmark.new_lengths
"""

import time

import numpy as np

from tests.benchmark.runtimes import Run, Runtime
from tests.models.catalog import MODELS, text
from tests.models.catalog.model import Feeds

_SESSIONS = 5
_WARMING_LENGTHS = 4


def _seconds(run: Run, feeds: Feeds) -> float:
    start = time.perf_counter()
    run(feeds)
    return time.perf_counter() - start


def main() -> None:
    lengths = np.random.default_rng(0).permutation(np.arange(8, 129))[:32]
    inputs = [text.encoder_inputs(1, int(length)) for length in lengths]
    print("| Threads | Extra time at first sight, median length | Worst length |\n|--:|--:|--:|")
    for threads in (1, 2):
        times = []
        for _ in range(_SESSIONS):
            run = Runtime("ortolan", threads, "f32").open(str(MODELS["minilm"].path()))
            times.append([[_seconds(run, feeds) for _ in range(2)] for feeds in inputs])
        first, again = np.median(times, axis=0)[_WARMING_LENGTHS:].T
        extra = first / again - 1
        print(f"| {threads} | {np.median(extra):.1%} | {extra.max():.1%} |")


if __name__ == "__main__":
    main()
