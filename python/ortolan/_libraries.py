"""Native libraries: ours for other runtimes, and custom operators for ours."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ortolan import _native

LibraryPath = str | bytes | os.PathLike[str]


def _bundled(name: str) -> str:
    return str((Path(__file__).parent / "lib" / name).resolve())


def library_path() -> str:
    """The drop-in replacement for ONNX Runtime's C library."""
    return _bundled("libonnxruntime.so.1")


def plugin_path() -> str:
    """The library that lends Ortolan's kernels to ONNX Runtime.

    It is both a custom-op library, with the domain "ortolan", and the execution provider
    "OrtolanExecutionProvider".
    """
    return _bundled("libortolan_plugin.so")


class CustomOpLibrary:
    """A loaded library. It is pickled as its path, and loaded again from there."""

    def __init__(self, path: LibraryPath, config: Mapping[str, str]) -> None:
        name = os.fsdecode(path)
        # A bare name that is no file here is left to the dynamic linker's search.
        self.path = os.path.realpath(name) if os.path.exists(name) else name
        self._config = dict(config)
        self.native = _native.CustomOpLibrary(os.fsencode(self.path), self._config)

    def __reduce__(self) -> tuple[Any, ...]:
        return CustomOpLibrary, (self.path, self._config)
