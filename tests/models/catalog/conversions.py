"""ONNX Runtime's own tools for quantising and optimising a model."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tests.models.catalog.model import Feeds


def to_half(source: Path, path: Path) -> None:
    import onnx
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = OnnxModel(onnx.load(source))
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    model.save_model_to_file(str(path))


def to_four_bits(source: Path, path: Path, accuracy_level: int | None = None) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(
        str(source), block_size=32, is_symmetric=True, accuracy_level=accuracy_level
    )
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


def to_bnb4(source: Path, path: Path) -> None:
    import onnx
    from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer

    quantizer = MatMulBnb4Quantizer(onnx.load(source), MatMulBnb4Quantizer.NF4, block_size=64)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


def to_static_int8(source: Path, path: Path, calibration: Iterable[Feeds], form: str) -> None:
    """Quantises weights per channel. `form` is "QDQ" or "QOperator"."""
    from onnxruntime import quantization

    batches = iter(calibration)

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Any:
            return next(batches, None)

    prepared = path.with_name("prepared.onnx")
    quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
    quantization.quantize_static(
        prepared,
        path,
        Reader(),
        quant_format=quantization.QuantFormat[form],
        per_channel=True,
        # With 8-bit weights, ONNX Runtime saturates on processors without VNNI.
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
    )
    prepared.unlink()


def optimize_bert(source: Path, path: Path) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    model = optimize_model(str(source), "bert", num_heads=12, hidden_size=768, opt_level=0)
    model.save_model_to_file(str(path))
