"""The `ortolan` command."""

import click

from ortolan import __version__
from ortolan.cli import compare, execute, inspect, profile, run


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="ortolan")
def main() -> None:
    """Run, inspect, check and profile ONNX models, or a whole program, on Ortolan.

    The exit code is 0 for success, 1 if a check found a fault, and 2 if it could not be done.
    """


for _module in (execute, run, inspect, compare, profile):
    main.add_command(_module.command)
