"""Makes `import onnxruntime` give Ortolan.

`ortolan exec` loads this file by its path into every Python that starts under it, so it imports
nothing of Ortolan's, and little else, until a program asks for `onnxruntime`.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from importlib.metadata import Distribution, DistributionFinder
    from typing import Any

ONNXRUNTIME_VERSION = "1.31.0"

_API_MODULES = (
    "onnxruntime",
    "onnxruntime.capi",
    "onnxruntime.capi._pybind_state",
    "onnxruntime.capi.onnxruntime_inference_collection",
    "onnxruntime.capi.onnxruntime_pybind11_state",
)
# ONNX Runtime's quantisation tools import these from its native module.
_NATIVE_TOOLS = (
    "quantize_matmul_2bits",
    "quantize_matmul_4bits",
    "quantize_matmul_8bits",
    "quantize_matmul_bnb4",
    "quantize_qdq_matmul_2bits",
    "quantize_qdq_matmul_4bits",
)


def _refusal(name: str) -> Callable[..., None]:
    def refuse(*args: object, **kwargs: object) -> None:
        import_module("ortolan.unsupported").refuse(f"{name}; run this tool on ONNX Runtime")

    return refuse


class _Replacement:
    """First in `sys.meta_path`: finds and loads the modules that hold ONNX Runtime's API."""

    replaces_onnxruntime = True

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in _API_MODULES:
            return None
        loader: Any = self
        spec = ModuleSpec(name, loader, origin=__file__, is_package=name.count(".") < 2)
        spec.has_location = True
        # The real package keeps supplying its pure-Python subpackages.
        if name == "onnxruntime" and (real := PathFinder.find_spec(name)):
            spec.submodule_search_locations = list(real.submodule_search_locations or ())
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        ortolan = import_module("ortolan")
        api = {name: getattr(ortolan, name) for name in ortolan.__all__ if name != "__version__"}
        vars(module).update(api)
        if module.__name__ == "onnxruntime":
            vars(module).update(__version__=ONNXRUNTIME_VERSION, package_name="onnxruntime")
            for name in _API_MODULES[1:]:
                import_module(name)
        else:
            errors = {name: value for name, value in vars(ortolan.errors).items() if name[0] != "_"}
            tools = {name: _refusal(name) for name in _NATIVE_TOOLS}
            vars(module).update(errors | tools, Session=ortolan.InferenceSession)


class _Fallback:
    """Last in `sys.meta_path`: supplies what this Python does not have installed."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "ortolan":
            return None
        return PathFinder.find_spec(name, [os.path.dirname(os.path.dirname(__file__))])

    def find_distributions(self, context: DistributionFinder.Context) -> Iterator[Distribution]:
        if context.name != "onnxruntime":
            return
        from importlib.metadata import Distribution

        class StandIn(Distribution):
            def read_text(self, filename: str) -> str | None:
                metadata = (
                    f"Metadata-Version: 2.1\nName: onnxruntime\nVersion: {ONNXRUNTIME_VERSION}\n"
                )
                return metadata if filename == "METADATA" else None

            def locate_file(self, path: str | os.PathLike[str]) -> Any:
                from pathlib import Path

                return Path(__file__).parent / path

        yield StandIn()


def replace_onnxruntime() -> None:
    """Makes `import onnxruntime` give Ortolan in this process, whether or not it is installed.

    Call it before anything imports ONNX Runtime. For child processes too, use `ortolan exec`.
    """
    if any(hasattr(finder, "replaces_onnxruntime") for finder in sys.meta_path):
        return
    if "onnxruntime" in sys.modules:
        raise RuntimeError(
            "onnxruntime is imported already, and what imported it would go on using it; "
            "call replace_onnxruntime() first, or start the program with `ortolan exec`"
        )
    sys.meta_path.insert(0, _Replacement())
    sys.meta_path.append(_Fallback())
