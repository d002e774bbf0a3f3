"""Architectures that no kernel was tuned on, at an odd size. Only the benchmark runs them."""

from pathlib import Path

from tests.models.catalog import samples
from tests.models.catalog.exporters import export
from tests.models.catalog.model import Feeds, Model, sized

CASE = "1x203x267"


def _photographs(batch: int, height: int, width: int) -> Feeds:
    return {"pixels": samples.photographs(batch, height, width)}


def _untrained(architecture: str) -> Model:
    cases = sized(_photographs, CASE)

    def write(path: Path) -> None:
        import timm
        import torch

        torch.manual_seed(0)
        module = timm.create_model(architecture)
        # Without real statistics for batch normalisation, the activations vanish or explode.
        # Without a bias, a deep network magnifies rounding errors a thousandfold.
        for layer in module.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                torch.nn.init.ones_(layer.bias)
        batch = torch.from_numpy(_photographs(4, 203, 267)["pixels"].copy())
        torch.optim.swa_utils.update_bn([batch], module)
        export(path, module, lambda model, x: model(x), cases[CASE](), ["logits"], {})

    return Model(architecture.replace("_", "-"), cases, export=write, trained=False)


MODELS = [
    _untrained(architecture)
    for architecture in (
        "darknet53",
        "efficientnetv2_rw_t",
        "inception_v4",
        "mnasnet_100",
        "pvt_v2_b1",
        "res2net50_26w_4s",
    )
]
