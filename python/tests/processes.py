"""Runs test code in a Python of its own."""

import subprocess
import sys
import textwrap

_PRELUDE = """
import os, sys, threading, time
import numpy as np
import ortolan
from python.tests import models
"""


def run_python(code, prelude=_PRELUDE, **options):
    """Returns what it printed, and fails the test unless it exits with 0."""
    command = [sys.executable, "-P", "-c", prelude + textwrap.dedent(code)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
