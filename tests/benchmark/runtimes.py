"""Opens a model in each runtime. A process imports only the runtime that it is asked for."""

import dataclasses
import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Run = Callable[[Mapping[str, Any]], Sequence[Any]]

# Module names, and titles.
RUNTIMES = {"ortolan": "Ortolan", "onnxruntime": "ORT", "openvino": "OpenVINO"}


@dataclasses.dataclass(frozen=True)
class Runtime:
    name: str
    threads: int
    # "f32" or "bf16". ONNX Runtime has only the first.
    precision: str

    def open(self, path: str, only_input: Mapping[str, Any] | None = None) -> Run:
        """Returns a function from inputs to outputs. `only_input` promises the shapes it gets."""
        module = importlib.import_module(self.name)
        if self.name == "openvino":
            return self._open_openvino(module, path, only_input)
        options = module.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = 3
        extra = {"precision": self.precision} if self.name == "ortolan" else {}
        run = module.InferenceSession(path, options, **extra).run
        return lambda feeds: run(None, feeds)

    def _open_openvino(self, module: Any, path: str, only_input: Mapping[str, Any] | None) -> Run:
        core = module.Core()
        model = core.read_model(path)
        if only_input:
            model.reshape({name: list(value.shape) for name, value in only_input.items()})
        config = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": self.threads,
            "INFERENCE_PRECISION_HINT": self.precision,
            "KV_CACHE_PRECISION": self.precision,
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
        }
        request = core.compile_model(model, "CPU", config).create_infer_request()
        # Shared outputs are overwritten by the next run, so they cannot be fed back.
        share = only_input is not None
        return lambda feeds: request.infer(feeds, share_inputs=True, share_outputs=share).to_tuple()
