"""Reports the share of each model's run that the default backend leaves to reference kernels.

Usage: tools/python -m tests.models.fallback_report [NAME...]
"""

import collections
import sys

import ortolan
from tests.models.catalog import MODELS, Model

_RUNS = 3


def reference_shares(model: Model) -> dict[str, float]:
    """Returns, by operator, the share of the fastest of a few runs spent in reference kernels."""
    session = ortolan.InferenceSession(model.path())
    feeds = model.inputs(next(iter(model.cases)))
    runs = [session.profile(feeds) for _ in range(_RUNS)]
    totals = [sum(step.duration_ns for step in run if step.depth == 0) for run in runs]
    steps = runs[totals.index(min(totals))]

    times: collections.Counter[str] = collections.Counter()
    for index, step in enumerate(steps):
        # If, Loop and Scan end just after the steps of their bodies, whose time they include.
        has_body = index > 0 and steps[index - 1].depth > step.depth
        if step.backend == "reference" and not has_body:
            times[step.op_type] += step.duration_ns
    return {op: time / min(totals) for op, time in times.most_common()}


def main() -> None:
    print("| Model | In reference kernels | Mostly |\n|---|--:|---|")
    for name in sys.argv[1:] or MODELS:
        shares = reference_shares(MODELS[name])
        largest = [f"{op} {share:.1%}" for op, share in shares.items() if share >= 0.001]
        print(f"| {name} | {sum(shares.values()):.1%} | {', '.join(largest[:4])} |", flush=True)


if __name__ == "__main__":
    main()
