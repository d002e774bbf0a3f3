"""Runs either of PyTorch's ONNX exporters on a plain function of tensors."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tests.models.catalog.model import Feeds

# Name suffixes, and whether each stands for the exporter built on torch.export.
EXPORTERS = {"": False, "-dynamo": True}


def export(
    path: Path,
    module: Any,
    call: Callable[..., Any],
    example: Feeds,
    outputs: Sequence[str],
    dynamic: Mapping[str, Mapping[int, str]],
    dynamo: bool = False,
) -> None:
    """Exports `call(module, *example.values())`. `dynamic` names each input's free axes."""
    import torch

    class Wrapper(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = module

        def forward(self, *inputs: Any) -> Any:
            return call(self.model, *inputs)

    options: dict[str, Any]
    if dynamo:
        shapes = tuple(dict(dynamic.get(name, {})) for name in example)
        options = {"dynamic_shapes": (shapes,), "verbose": False}
    else:
        options = {"dynamic_axes": dynamic, "opset_version": 17}
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Wrapper().eval(),
            tuple(torch.from_numpy(value.copy()) for value in example.values()),
            path,
            input_names=list(example),
            output_names=list(outputs),
            dynamo=dynamo,
            **options,
        )
