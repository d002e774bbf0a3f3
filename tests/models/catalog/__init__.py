"""The real models that the second tier and the benchmark run, fetched or exported on demand.

    from tests.models.catalog import MODELS

    model = MODELS["minilm"]
    session = InferenceSession(model.path())
    session.run(None, model.inputs("1x128"))

`tools/python -m tests.models.catalog [NAME...]` prepares models and prints their paths.
"""

from tests.models.catalog import classical, decoders, speech, synthetic, text, vision
from tests.models.catalog.model import Model

__all__ = ["MODELS", "Model"]

MODELS: dict[str, Model] = {
    model.name: model
    for family in (text, vision, decoders, speech, classical, synthetic)
    for model in family.MODELS
}
