"""The place from which programs written for ONNX Runtime import its exceptions."""

from ortolan.capi import onnxruntime_pybind11_state

__all__ = ["onnxruntime_pybind11_state"]
