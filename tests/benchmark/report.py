"""Lays the results out as a Markdown table."""

import statistics
from collections.abc import Sequence

from tests.benchmark.measure import Result
from tests.benchmark.runtimes import RUNTIMES

SUBJECT = "ortolan"


def ratio(results: Sequence[Result], peer: str) -> float | None:
    """Returns the geometric mean of the peer's value over Ortolan's, if both ran everywhere."""
    ratios = []
    for result in results:
        theirs, ours = result.runtimes[peer].value, result.runtimes[SUBJECT].value
        if theirs is None or ours is None:
            return None
        ratios.append(theirs / ours)
    return statistics.geometric_mean(ratios)


def by_row(results: Sequence[Result]) -> dict[str, list[Result]]:
    rows: dict[str, list[Result]] = {}
    for result in results:
        rows.setdefault(result.row, []).append(result)
    return rows


def overall(results: Sequence[Result], peer: str) -> tuple[float | None, int]:
    """Returns the geometric mean over the averaged rows that have a ratio, and their number."""
    rows = by_row([result for result in results if result.averaged]).values()
    ratios = [value for row in rows if (value := ratio(row, peer))]
    return (statistics.geometric_mean(ratios) if ratios else None), len(ratios)


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def _factor(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}x"


def markdown(results: Sequence[Result]) -> str:
    names = list(results[0].runtimes)
    peers = [name for name in names if name != SUBJECT]
    rows = by_row(results)
    threads = " / ".join(str(result.threads) for result in rows[results[0].row])

    header = [f"ms on {threads} threads", *(RUNTIMES[name] for name in names)]
    header += [*(f"Against {RUNTIMES[peer]}" for peer in peers), "Of peak", "Error"]
    table = [header, ["---", *["--:"] * (len(header) - 1)]]
    for name, row in rows.items():
        cells = [name if row[0].unit == "ms" else f"{name} ({row[0].unit})"]
        cells += [" / ".join(_number(r.runtimes[n].value) for r in row) for n in names]
        for peer in peers:
            each = " / ".join(_factor(ratio([result], peer)).rstrip("x") for result in row)
            cells.append(f"{_factor(ratio(row, peer))} ({each})" if ratio(row, peer) else "-")
        shares = [result.share_of_peak for result in row if result.share_of_peak]
        cells.append(" / ".join(f"{share:.0%}" for share in shares) or "-")
        errors = [error for r in row if (error := r.runtimes[SUBJECT].error) is not None]
        table.append([*cells, f"{max(errors):.0e}" if errors else "-"])

    means = [overall(results, peer) for peer in peers]
    cells = [f"**{_factor(mean)}** ({count} rows)" for mean, count in means]
    table.append(["**Geometric mean**", *[""] * len(names), *cells, "", ""])

    failures = {
        f"- {RUNTIMES[name]} on {result.row}: {' '.join(measurement.failure.split())[:300]}": None
        for result in results
        for name, measurement in result.runtimes.items()
        if measurement.failure
    }
    lines = [f"| {' | '.join(cells)} |" for cells in table]
    return "\n".join([*lines, *(["", "Not measured:", *failures] if failures else [])])
