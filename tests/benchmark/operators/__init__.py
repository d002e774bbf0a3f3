"""Single operators, to be timed in Ortolan and ONNX Runtime."""

from collections.abc import Iterator

from tests.benchmark.operators import classical, network, quantized, special, tensors
from tests.benchmark.operators.trial import Size, Trial

_SIZED = [
    tensors.unary,
    tensors.binary,
    tensors.shapes,
    tensors.movement,
    tensors.indexing,
    tensors.reductions,
    network.products,
    network.convolutions,
    network.images,
    network.normalizations,
    network.sequences,
    network.transformers,
    quantized.conversions,
    quantized.products,
    quantized.layers,
    classical.pipelines,
]
_SPECIAL = [special.movement, special.indexing, special.arithmetic]


def trials() -> Iterator[Trial]:
    for family in _SIZED:
        for size in Size:
            yield from (Trial(case, size) for case in family(size))
    for cases in _SPECIAL:
        yield from (Trial(case, None) for case in cases())
