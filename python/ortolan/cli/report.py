"""What every subcommand prints, and how it ends."""

import contextlib
import functools
import json
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table
from rich.text import Text

from ortolan import errors

FOUND_FAULT = 1
FAILED = 2
INTERRUPTED = 130


@dataclass
class Report:
    data: dict[str, Any]
    show: Callable[[dict[str, Any]], None]
    found_fault: bool = False


def text(value: object) -> Text:
    """Keeps names from a model from acting as markup or as terminal codes."""
    return Text("".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(value)))


def say(message: str, style: str = "", stderr: bool = False) -> None:
    Console(stderr=stderr).print(text(message), style=style, soft_wrap=True)


def table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A header that starts with ">" aligns its column to the right."""
    columns = [
        Column(name[1:], justify="right", no_wrap=True)
        if name.startswith(">")
        else Column(name, overflow="fold")
        for name in headers
    ]
    grid = Table(
        *columns, title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD
    )
    for row in rows:
        grid.add_row(*map(text, row))
    # A pipe has no width to fold at.
    Console(width=None if sys.stdout.isatty() else 1000).print(grid)


def duration(milliseconds: float) -> str:
    if milliseconds < 1:
        return f"{milliseconds * 1000:.1f} us"
    return f"{milliseconds:.2f} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.2f} s"


def shape_text(shape: Sequence[object] | None) -> str:
    return (
        ""
        if shape is None
        else f"[{', '.join('?' if size is None else str(size) for size in shape)}]"
    )


@contextlib.contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Shows a bar if stderr is a terminal. Yields the function that moves it on by one."""
    console = Console(stderr=True)
    # Drawing takes CPU time from the model, so a bar with steps is drawn only between them.
    with Progress(
        console=console,
        transient=True,
        disable=not console.is_terminal,
        auto_refresh=total is None,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda: bar.update(task, advance=1, refresh=True)


def reporting(body: Callable[..., Report]) -> Callable[..., None]:
    """Gives a subcommand `--json`, its error messages and its exit code."""

    @click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
    @functools.wraps(body)
    def command(as_json: bool, **arguments: Any) -> None:
        try:
            report = body(**arguments)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)
        except Exception as error:
            if not isinstance(error, errors.Fail | OSError | MemoryError):
                traceback.print_exc()
            message = "\n".join([str(error), *getattr(error, "__notes__", [])])
            say(f"error: {message}", "red", stderr=True)
            if as_json:
                print(json.dumps({"error": {"type": type(error).__name__, "message": message}}))
            sys.exit(FAILED)
        if as_json:
            print(json.dumps(report.data, indent=2, allow_nan=False))
        else:
            report.show(report.data)
        sys.exit(FOUND_FAULT if report.found_fault else 0)

    return command
