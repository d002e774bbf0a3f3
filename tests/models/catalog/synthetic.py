"""Small models with random weights, each of which isolates one cost."""

from pathlib import Path
from typing import Any

from tests.models.catalog import text
from tests.models.catalog.exporters import export
from tests.models.catalog.model import Feeds, Model, noise, sized


def _normal(*shape: int) -> Feeds:
    return {"x": noise(*shape)}


def _write_mlp(path: Path) -> None:
    import torch
    from torch import nn

    torch.manual_seed(0)
    module = nn.Sequential(
        nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10)
    )
    export(path, module, lambda model, x: model(x), _normal(2, 32), ["y"], {"x": {0: "batch"}})


def _write_lstm(path: Path) -> None:
    import torch

    torch.manual_seed(0)
    module = torch.nn.LSTM(128, 256, num_layers=2, batch_first=True)
    dynamic = {"x": {0: "batch", 1: "length"}}
    export(path, module, lambda model, x: model(x)[0], _normal(1, 5, 128), ["y"], dynamic)


def _chain_inputs(rows: int, columns: int) -> Feeds:
    shapes = {"x": (rows, columns), "row": (columns,), "column": (rows, 1)}
    return {name: noise(*shape, seed=seed) for seed, (name, shape) in enumerate(shapes.items())}


def _write_chain(path: Path) -> None:
    def nine_operators(_: Any, x: Any, row: Any, column: Any) -> Any:
        scaled = x * row + column
        return ((scaled.sigmoid() * scaled - x).abs() + 1).sqrt() * 0.5

    dynamic = {"x": {0: "rows", 1: "columns"}, "row": {0: "columns"}, "column": {0: "rows"}}
    export(path, None, nine_operators, _chain_inputs(3, 5), ["y"], dynamic)


def _write_subnormal(path: Path) -> None:
    """Writes MiniLM with a tenth of each matrix's weights made subnormal, as decay leaves them."""
    import onnx

    model = onnx.load(_MINILM.path())
    for tensor in model.graph.initializer:
        if len(tensor.dims) == 2 and tensor.data_type == onnx.TensorProto.FLOAT:
            weights = onnx.numpy_helper.to_array(tensor).copy()
            weights.reshape(-1)[::10] *= 1e-39
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights, tensor.name))
    onnx.save(model, path)


_MINILM = next(model for model in text.MODELS if model.name == "minilm")

MODELS = [
    Model("mlp", sized(_normal, "1x32", "77x32"), export=_write_mlp, trained=False),
    Model("lstm", sized(_normal, "1x100x128", "5x17x128"), export=_write_lstm, trained=False),
    Model(
        "elementwise-chain",
        sized(_chain_inputs, "1024x1024", "37x53"),
        export=_write_chain,
        trained=False,
    ),
    Model(
        "minilm-subnormal",
        sized(text.encoder_inputs, "1x128", "1x16"),
        export=_write_subnormal,
        trained=False,
    ),
]
