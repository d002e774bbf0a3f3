"""`ortolan exec`."""

import json
import os
import signal
import sys
from pathlib import Path

import click

import ortolan
from ortolan.cli.report import say

_PACKAGE = Path(ortolan.__file__).absolute().parent
# As in a shell.
_CANNOT_EXECUTE, _NOT_FOUND = 126, 127


def _variables() -> dict[str, str]:
    def first_in(variable: str, entry: Path) -> str:
        others = [
            other for other in os.environ.get(variable, "").split(os.pathsep) if other != str(entry)
        ]
        return os.pathsep.join([str(entry), *(others if any(others) else [])])

    library = ortolan.library_path()
    return {
        "PYTHONPATH": first_in("PYTHONPATH", _PACKAGE / "_site"),
        "LD_AUDIT": first_in("LD_AUDIT", (_PACKAGE / "_site" / "redirect.so").resolve()),
        "ORTOLAN_LIBRARY": library,
        # The Rust and Go bindings, which may look for the file before they open it.
        "ORT_DYLIB_PATH": library,
        "ONNXRUNTIME_SHARED_LIBRARY_PATH": library,
    }


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.option(
    "--json",
    "as_json",
    is_flag=True,
    help="Print the environment variables that do it, and run nothing.",
)
@click.argument("arguments", metavar="COMMAND...", nargs=-1)
def command(as_json: bool, arguments: tuple[str, ...]) -> None:
    """Run a program with Ortolan in place of ONNX Runtime.

    In the program and its children, `import onnxruntime` and libonnxruntime.so give Ortolan.
    The exit code is the program's.
    """
    if as_json:
        print(json.dumps(_variables(), indent=2))
        return
    if not arguments:
        raise click.UsageError("Give a command, as in: ortolan exec python app.py")
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(arguments[0], arguments, os.environ | _variables())
    except OSError as error:
        hint = f"; try `ortolan exec python {arguments[0]}`" if arguments[0].endswith(".py") else ""
        say(f"error: cannot run {arguments[0]}: {error.strerror}{hint}", "red", stderr=True)
        sys.exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_EXECUTE)
