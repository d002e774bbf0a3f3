"""Versions, logging and the other settings of the whole process."""

import platform
import sys
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ortolan import _native
from ortolan._replace import ONNXRUNTIME_VERSION
from ortolan.devices import OrtArenaCfg, OrtMemoryInfo

__version__ = "0.1.0"

VERBOSE, INFO, WARNING, ERROR, FATAL = range(5)


@dataclass
class _Defaults:
    severity: int = WARNING
    global_threads: int = 0


defaults = _Defaults()


def threshold(level: int) -> int:
    """The least severity that is logged at a session's level, which is negative for the default."""
    return defaults.severity if level < 0 else level


def logs(severity: int, level: int) -> bool:
    return severity >= threshold(level)


def log(logid: str, message: str) -> None:
    print(f"[ortolan{':' if logid else ''}{logid}] {message}", file=sys.stderr)


def get_version_string() -> str:
    """The release of ONNX Runtime that Ortolan stands in for. `__version__` is Ortolan's own."""
    return ONNXRUNTIME_VERSION


def get_build_info() -> str:
    """Names Ortolan, its version and its backends."""
    return f"Ortolan {__version__}, backends: {', '.join(_native.backends())}"


def print_debug_info() -> None:
    """Prints what a bug report needs."""
    print(get_build_info())
    print(f"Python {platform.python_version()}, NumPy {np.__version__}, {platform.platform()}")


def set_default_logger_severity(severity: int) -> None:
    """Logs from this level up: 0 verbose, 1 info, 2 warning (the default), 3 error, 4 fatal."""
    if not VERBOSE <= severity <= FATAL:
        raise ValueError(f"the severity must be from 0 to 4, not {severity}")
    defaults.severity = severity


def set_global_thread_pool_sizes(
    intra_op_num_threads: int = 0, inter_op_num_threads: int = 0
) -> None:
    """Sets the threads of later sessions whose `use_per_session_threads` is false."""
    defaults.global_threads = intra_op_num_threads


def set_seed(seed: int) -> None:
    """Seeds the random operators of later sessions, where the model gives no seed."""
    _native.set_seed(seed % 2**32)


def has_collective_ops() -> bool:
    """Returns False."""
    return False


def set_default_logger_verbosity(verbosity: int) -> None:
    """Does nothing: verbose logging has one level."""


def enable_telemetry_events() -> None:
    """Does nothing: Ortolan has no telemetry."""


def disable_telemetry_events() -> None:
    """Does nothing: Ortolan has no telemetry."""


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """Does nothing: Ortolan needs none of these libraries."""


def create_and_register_allocator(memory_info: OrtMemoryInfo, arena: OrtArenaCfg | None) -> None:
    """Does nothing: all sessions share one allocator already."""


def create_and_register_allocator_v2(
    provider: str, memory_info: OrtMemoryInfo, options: Mapping[str, str], arena: OrtArenaCfg | None
) -> None:
    """Does nothing: all sessions share one allocator already."""
