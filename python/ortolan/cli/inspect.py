"""`ortolan inspect`."""

import functools
from collections import Counter
from typing import Any

import click

from ortolan import errors
from ortolan.cli.loading import Loader, loader_options
from ortolan.cli.report import Report, reporting, say, shape_text, table


def _show(data: dict[str, Any], every_step: bool) -> None:
    opsets = ", ".join(f"{domain} {version}" for domain, version in data["opsets"].items())
    say(
        f"Made by {data['producer'] or 'an unnamed tool'}. IR {data['ir_version']}, "
        f"{opsets}. {data['parameters']:,} parameters.\n"
    )
    for side in ("inputs", "outputs"):
        table(
            side.title(),
            ["Name", "Type", "Shape"],
            [(v["name"], v["type"], shape_text(v["shape"])) for v in data[side]],
        )
    table(
        f"In the file: {sum(data['operators'].values())} nodes",
        ["Operator", ">Count"],
        data["operators"].items(),
    )
    if data["unsupported"]:
        say(f"Ortolan cannot run this model: {data['unsupported']}", "red")
        return
    title = f"After fusion: {len(data['plan'])} steps"
    headers = ["Operator", "Backend", "Why it fell back"]
    steps = [
        (step["op_type"], step["backend"] or "(no kernel)", step["fallback_reason"])
        for step in data["plan"]
    ]
    if every_step:
        table(
            title,
            ["Node", *headers],
            [(step["node"], *row) for step, row in zip(data["plan"], steps)],
        )
    else:
        table(
            title,
            [">Count", *headers],
            [(count, *row) for row, count in Counter(steps).most_common()],
        )
        say("Everything is supported. --steps lists the steps in order.")


@click.command("inspect")
@reporting
@loader_options
@click.option("--steps", is_flag=True, help="List every step of the plan, rather than counts.")
def command(loader: Loader, steps: bool) -> Report:
    """Show a model's inputs, outputs and operators, and how Ortolan would run it.

    The exit code is 1 if anything in it is unsupported.
    """
    from ortolan.cli import model_file

    plan, unsupported = [], None
    try:
        plan = [placement._asdict() for placement in loader.load_with_progress().placements()]
    except errors.NotImplemented as error:
        unsupported = str(error)
    data = model_file.describe(loader.model) | {"plan": plan, "unsupported": unsupported}
    return Report(
        data, functools.partial(_show, every_step=steps), found_fault=unsupported is not None
    )
