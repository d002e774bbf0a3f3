"""Sets ONNX Runtime up to use Ortolan's execution provider."""

import functools
from typing import Any

import onnxruntime

import ortolan

PROVIDER = "OrtolanExecutionProvider"


@functools.cache
def _devices() -> list[Any]:
    onnxruntime.register_execution_provider_library("ortolan", ortolan.plugin_path())
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]


def provider_options(**settings: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(_devices(), settings)
    return options
