"""`ortolan.errors` under ONNX Runtime's name for it."""

from ortolan.errors import *  # noqa: F403
