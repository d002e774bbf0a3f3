"""Runs as Python starts under `ortolan exec`, which puts this folder on PYTHONPATH."""

import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader
from types import ModuleType

_FOLDER = os.path.dirname(__file__)


def _replace_onnxruntime() -> None:
    # By its path: importing the package would load NumPy into every program.
    module = ModuleType("_ortolan_replace")
    module.__file__ = os.path.join(os.path.dirname(_FOLDER), "_replace.py")
    SourceFileLoader(module.__name__, module.__file__).exec_module(module)
    module.replace_onnxruntime()


def _run_hidden_sitecustomize() -> None:
    sys.path[:] = [folder for folder in sys.path if folder != _FOLDER]
    if PathFinder.find_spec(__name__):
        del sys.modules[__name__]
        __import__(__name__)


_replace_onnxruntime()
_run_hidden_sitecustomize()
