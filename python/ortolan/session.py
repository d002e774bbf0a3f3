"""`InferenceSession`, which loads a model and runs it."""

import copy
import os
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from ortolan import _native, environment, errors
from ortolan._interop import Array
from ortolan._source import Model, ModelSource
from ortolan.devices import (
    CPU_PROVIDER,
    OrtEpDevice,
    OrtMemoryInfo,
    ProviderOptions,
    Providers,
    check_providers,
)
from ortolan.io_binding import IOBinding
from ortolan.options import RunOptions, SessionOptions
from ortolan.records import (
    ModelMetadata,
    NodeArg,
    OrtEpAssignedNode,
    OrtEpAssignedSubgraph,
    Placement,
    StepTiming,
)
from ortolan.value import OrtValue

Feed = Mapping[str, Any]
Names = Sequence[str] | None
UserData = TypeVar("UserData")

# ONNX Runtime's, for parts of it that Ortolan does not have.
_IDLE_ARGUMENTS = {"disabled_optimizers", "enable_fallback", "read_config_from_model"}


def _node_args(specs: "list[_native.ValueSpec]") -> list[NodeArg]:
    # ONNX Runtime gives no shape for what is inside a sequence.
    return [
        NodeArg(name, kind, shape if shape and "seq(" not in kind else [])
        for name, kind, shape in specs
    ]


class _Closed:
    """Takes the place of the native session, so that `run` need not check for it."""

    def __getattr__(self, name: str) -> Any:
        raise errors.Fail("the session is closed")


class InferenceSession:
    """A model that is ready to run, from any number of threads at once.

    Args:
        path_or_bytes: A path, the bytes of a model, or an `onnx.ModelProto`.
        sess_options: Threads, optimisation, profiling and so on.
        providers: As in ONNX Runtime. Any but the CPU's brings a warning.
        provider_options: Ignored, as the CPU provider has none.
        backend: "onednn" or "reference". The default is ORTOLAN_BACKEND, or else "onednn".
        precision: "f32", or "bf16" to let products round their operands. The default is
            ORTOLAN_PRECISION, or else "f32".
    """

    _session: _native.Session

    def __init__(
        self,
        path_or_bytes: Model,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        *,
        backend: str | None = None,
        precision: str | None = None,
        **others: Any,
    ) -> None:
        for name in others.keys() - _IDLE_ARGUMENTS:
            warnings.warn(f"InferenceSession ignores the argument {name}", stacklevel=2)
        check_providers(providers, provider_options)
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError(
                f"sess_options must be Ortolan's SessionOptions, not {type(sess_options)}"
            )
        options = sess_options or SessionOptions()
        options._check_not_cancelled()
        self._sess_options = copy.copy(options)
        for key, value in (("ortolan.backend", backend), ("ortolan.precision", precision)):
            if value is not None:
                self._sess_options.add_session_config_entry(key, value)
        self._source = ModelSource.of(path_or_bytes)
        self._model_path = (
            os.fsdecode(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
        )
        self._load()
        options._check_not_cancelled()

    def _load(self) -> None:
        options = self._sess_options
        prefix = os.fsencode(options.profile_file_prefix)
        self._trace = _native.ChromeTrace(prefix) if options.enable_profiling else None
        start_ns = _native.ChromeTrace.now()
        self._session = self._source.load(options._to_native(), options._save_request())
        if self._trace:
            self._trace.add_session_event("session_initialization", start_ns)
            self._session.set_trace(self._trace)
            # As in ONNX Runtime, a session that ends first writes its trace then.
            self._finish_trace = weakref.finalize(self, self._trace.finish)
        self._output_types = {name: kind for name, kind, _ in self._session.outputs()}
        if environment.logs(environment.INFO, options.log_severity_level):
            environment.log(options.logid, f"loaded on {self.backend} with {self.threads} threads")
        if environment.logs(environment.VERBOSE, options.log_severity_level):
            for node, op_type, backend, reason in self.placements():
                where = f"runs on {backend}" if backend else "needs no kernel"
                environment.log(
                    options.logid,
                    f'node "{node}" ({op_type}) {where}' + (f": {reason}" if reason else ""),
                )

    def run(
        self, output_names: Names, input_feed: Feed, run_options: RunOptions | None = None
    ) -> list[Any]:
        """Returns the outputs that `output_names` lists, or all of them if it is None.

        An input is an array, a DLPack tensor such as PyTorch's, an `OrtValue` or a nested list;
        a list for a sequence, a dict for a map, or None for an empty optional. Contiguous inputs
        are not copied. Other threads run meanwhile, and Ctrl-C stops the run.
        """
        return self._session.run(output_names, input_feed, run_options, None)

    def _run(
        self,
        names: Names,
        feed: Feed,
        run_options: RunOptions | None,
        into: dict[str, Array] | None = None,
    ) -> list[Any]:
        """Like `run`, which a subclass may have overridden."""
        return self._session.run(names, feed, run_options, into)

    def _wrap(self, names: Names, results: list[Any]) -> list[OrtValue]:
        names = names or [name for name, _, _ in self._session.outputs()]
        return [OrtValue(result, self._output_types[name]) for name, result in zip(names, results)]

    def run_with_ort_values(
        self,
        output_names: Names,
        input_dict_ort_values: Feed,
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        """Like `run`, but returns `OrtValue`s."""
        return self._wrap(output_names, self._run(output_names, input_dict_ort_values, run_options))

    def run_torch(
        self, output_names: Names, input_feed: Feed, run_options: RunOptions | None = None
    ) -> list[Any]:
        """Like `run`, but returns numeric tensors as PyTorch's, with no copy."""

        def convert(result: Any) -> Any:
            if isinstance(result, list):
                return [convert(item) for item in result]
            numeric = isinstance(result, np.ndarray) and not result.dtype.hasobject
            return OrtValue(result).torch() if numeric else result

        return [convert(result) for result in self._run(output_names, input_feed, run_options)]

    def run_async(
        self,
        output_names: Names,
        input_feed: Feed,
        callback: Callable[[list[Any], UserData, str], object],
        user_data: UserData,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on another thread, which then calls `callback(outputs, user_data, error)`.

        `error` is empty on success. Leave the input arrays unchanged until then.
        """
        from ortolan import _background

        run, feed, names = self._session.run, dict(input_feed), copy.copy(output_names)

        def job() -> None:
            try:
                outputs, message = run(names, feed, run_options, None), ""
            except Exception as error:
                outputs, message = [], str(error) or repr(error)
            callback(outputs, user_data, message)

        _background.submit(job)

    create_ortvalue_from_shape_and_type = staticmethod(OrtValue.ortvalue_from_shape_and_type)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        """Reads the bound inputs and writes the bound outputs."""
        iobinding._run(self, run_options)

    def profile(self, input_feed: Feed, run_options: RunOptions | None = None) -> list[StepTiming]:
        """Runs the model once, and returns each step as it ended."""
        return [StepTiming(*step) for step in self._session.profile(input_feed, run_options)]

    def end_profiling(self) -> str:
        """Writes the Chrome trace that `enable_profiling` began, and returns its path, or ""."""
        if not self._trace:
            return ""
        if self._finish_trace.detach():
            self._session.set_trace(None)
        return self._trace.finish()

    def get_profiling_start_time_ns(self) -> int:
        """Nanoseconds since the Unix epoch, or 0 without `enable_profiling`."""
        return self._trace.start_time_ns() if self._trace else 0

    def placements(self) -> list[Placement]:
        """The nodes after optimisation, in order, each with its backend."""
        return [Placement(*placement) for placement in self._session.placements()]

    @property
    def backend(self) -> str:
        """The backend that is offered each node first."""
        return self._session.backend()

    @property
    def threads(self) -> int:
        """The most threads that one run uses."""
        return self._session.threads()

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that have no default."""
        return _node_args(self._session.inputs())

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that default to an initializer."""
        return _node_args(self._session.overridable_initializers())

    def get_outputs(self) -> list[NodeArg]:
        return _node_args(self._session.outputs())

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(*self._session.metadata())

    def get_session_options(self) -> SessionOptions:
        """A copy of the options that the session was created with."""
        return copy.copy(self._sess_options)

    def get_providers(self) -> list[str]:
        return [CPU_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU_PROVIDER: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: ProviderOptions | None = None
    ) -> None:
        """Warns about any provider but the CPU's. The session stays as it is."""
        check_providers(providers, provider_options)

    def get_provider_graph_assignment_info(self) -> list[OrtEpAssignedSubgraph]:
        nodes = [OrtEpAssignedNode(step.node, step.op_type) for step in self.placements()]
        return [OrtEpAssignedSubgraph(CPU_PROVIDER, nodes)]

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self.get_inputs()]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self.get_outputs()]

    def get_input_epdevices(self) -> list[OrtEpDevice]:
        return [OrtEpDevice() for _ in self.get_inputs()]

    def get_tuning_results(self) -> list[dict[str, Any]]:
        """Returns none: the CPU provider has nothing to tune."""
        return []

    def set_tuning_results(
        self, results: Sequence[Mapping[str, Any]], *, error_on_invalid: bool = False
    ) -> None:
        if results and error_on_invalid:
            raise errors.InvalidArgument("the CPU provider takes no tuning results")

    def set_ep_dynamic_options(self, options: Mapping[str, str]) -> None:
        """Does nothing: the CPU provider has no options."""

    def release_captured_graph(self, graph_annotation_id: int = 0) -> None:
        """Does nothing: the CPU provider captures no graphs."""

    def enable_fallback(self) -> None:
        """Does nothing: there is no other provider to fall back from."""

    def disable_fallback(self) -> None:
        """Does nothing: there is no other provider to fall back from."""

    def close(self) -> None:
        """Frees the model, once the runs in progress have ended. Outputs stay valid."""
        try:
            self.end_profiling()
        finally:
            self._session = _Closed()  # type: ignore[assignment]
            self._source = ModelSource()
            self._sess_options = SessionOptions()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        """Holds the model and the options. External data is read again from its folder."""
        options = copy.copy(self._sess_options)
        options.add_session_config_entry("ortolan.backend", self.backend)
        options.optimized_model_filepath = ""
        state = vars(self) | {"_sess_options": options}
        return {key: state[key] for key in state.keys() - {"_session", "_trace", "_finish_trace"}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._load()
