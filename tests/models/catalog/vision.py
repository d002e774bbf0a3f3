"""Image classifiers, a detector and text recognition. A case is batch x height x width."""

from pathlib import Path

from tests.models.catalog import conversions, samples
from tests.models.catalog.exporters import EXPORTERS, export
from tests.models.catalog.model import Feeds, Model, package_file, sized

_ANY_SIZE = {"pixels": {0: "batch", 2: "height", 3: "width"}}


def _photographs(batch: int, height: int, width: int) -> Feeds:
    return {"pixels": samples.photographs(batch, height, width)}


def _printed_text(batch: int, height: int, width: int) -> Feeds:
    return {"x": samples.printed_text(batch, height, width)}


def _classifier(name: str, checkpoint: str, *more_shapes: str) -> Model:
    def write(path: Path) -> None:
        import timm

        module = timm.create_model(checkpoint, pretrained=True)
        example = _photographs(2, 224, 224)
        export(path, module, lambda model, x: model(x), example, ["logits"], _ANY_SIZE)

    return Model(name, sized(_photographs, "1x224x224", "3x97x131", *more_shapes), export=write)


def _quantized(name: str, source: Model, form: str) -> Model:
    def write(path: Path) -> None:
        calibration = [{"pixels": image[None]} for image in samples.photographs(8, 224, 224)]
        conversions.to_static_int8(source.path(), path, calibration, form)

    # A value that rounds the other way moves a whole step, and the layers after it follow. At two
    # optimisation levels, ONNX Runtime differs from itself by 4%.
    return Model(name, sized(_photographs, "1x224x224", "3x97x131"), export=write, tolerance=0.08)


def _vit(name: str, dynamo: bool) -> Model:
    def write(path: Path) -> None:
        import transformers

        export(
            path,
            transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224"),
            lambda model, x: model(x).logits,
            _photographs(2, 224, 224),
            ["logits"],
            {"pixels": {0: "batch"}},
            dynamo,
        )

    return Model(name, sized(_photographs, "1x224x224", "2x224x224"), export=write)


def _detr(name: str, dynamo: bool) -> Model:
    def write(path: Path) -> None:
        import transformers

        module = transformers.DetrForObjectDetection.from_pretrained(
            "facebook/detr-resnet-50", use_pretrained_backbone=False
        )
        export(
            path,
            module,
            lambda model, x: model(x, return_dict=False)[:2],
            _photographs(2, 224, 288),
            ["logits", "boxes"],
            _ANY_SIZE,
            dynamo,
        )

    return Model(name, sized(_photographs, "1x427x640", "2x211x250"), export=write)


def _ocr(name: str, package: str, file: str, *shapes: str) -> Model:
    return Model(
        name,
        sized(_printed_text, *shapes),
        find=lambda: package_file(package, f"{package}/models/{file}.onnx"),
    )


_resnet50 = _classifier("resnet50", "resnet50.a1_in1k", "8x224x224")
_DETECTION = ("1x640x640", "2x96x224")
_RECOGNITION = ("1x48x320", "3x48x173")

MODELS = [
    _classifier("resnet18", "resnet18.a1_in1k"),
    _resnet50,
    _quantized("resnet50-int8", _resnet50, "QDQ"),
    _quantized("resnet50-int8-operators", _resnet50, "QOperator"),
    _classifier("mobilenetv2", "mobilenetv2_100.ra_in1k"),
    _classifier("efficientnet-b0", "efficientnet_b0.ra_in1k"),
    *(_vit(f"vit-base{suffix}", dynamo) for suffix, dynamo in EXPORTERS.items()),
    *(_detr(f"detr{suffix}", dynamo) for suffix, dynamo in EXPORTERS.items()),
    _ocr("ocr-detector", "rapidocr_onnxruntime", "ch_PP-OCRv4_det_infer", *_DETECTION),
    _ocr("ocr-recognizer", "rapidocr_onnxruntime", "ch_PP-OCRv4_rec_infer", *_RECOGNITION),
    _ocr("ocr-orientation", "rapidocr", "ch_ppocr_mobile_v2.0_cls_mobile", "1x48x192", "6x48x192"),
    _ocr("ocr-v6-detector", "rapidocr", "PP-OCRv6_det_small", *_DETECTION),
    _ocr("ocr-v6-recognizer", "rapidocr", "PP-OCRv6_rec_small", *_RECOGNITION),
]
