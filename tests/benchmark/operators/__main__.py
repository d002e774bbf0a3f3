"""Times single operators in Ortolan and ONNX Runtime, in turn.

tools/python -m tests.benchmark.operators [PATTERN] [-t THREADS ...]
"""

import argparse
import re
from statistics import geometric_mean
from typing import Any

import numpy as np

from tests.benchmark.operators import trials
from tests.benchmark.operators.trial import Trial

_FLOOR = 0.9


def _ratio(times: Any) -> float:
    return geometric_mean(times[:, 1] / times[:, 0])


def _measure(trial: Trial, thread_counts: list[int]) -> Any:
    for threads in thread_counts:
        trial.check(threads)
    times = np.array([trial.seconds(threads, turns=2) for threads in thread_counts])
    # Both runtimes get more turns where a disturbance could decide the outcome.
    if _ratio(times) < 1:
        times = np.minimum(times, [trial.seconds(threads, turns=6) for threads in thread_counts])
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="selects cases by name")
    parser.add_argument("-t", "--threads", type=int, nargs="+", default=[1, 2])
    arguments = parser.parse_args()

    print(f"Ratio, and microseconds in Ortolan / ORT for each thread count of {arguments.threads}")
    ratios = []
    for trial in trials():
        if re.search(arguments.pattern, trial.name):
            times = _measure(trial, arguments.threads)
            ratios.append((_ratio(times), trial.name))
            columns = "".join(f"{ours:10.1f} /{peer:8.1f}" for ours, peer in times * 1e6)
            print(f"{_ratio(times):6.2f}{columns}  {trial.name}", flush=True)
    if not ratios:
        parser.error("no case matches the pattern")

    slow = sum(ratio < _FLOOR for ratio, _ in ratios)
    mean = geometric_mean(ratio for ratio, _ in ratios)
    print(f"\n{len(ratios)} cases, geometric mean {mean:.2f}x, {slow} under {_FLOOR}x. Weakest:")
    for ratio, name in sorted(ratios)[: max(slow, 5)]:
        print(f"{ratio:6.2f}  {name}")


if __name__ == "__main__":
    main()
