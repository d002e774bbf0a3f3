"""Options for sessions and for runs."""

import copy
import enum
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from ortolan import _native, environment, errors, unsupported
from ortolan._interop import Array, as_array
from ortolan._libraries import CustomOpLibrary, LibraryPath
from ortolan.devices import OrtEpDevice, check_providers
from ortolan.python_operators import PYTHON_DOMAIN, OutputTypes, PythonOperator, create_node
from ortolan.value import OrtValue


class GraphOptimizationLevel(enum.IntEnum):
    """BASIC applies the rewrites that suit every backend. Higher levels add the backend's own."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class OrtExecutionProviderDevicePolicy(enum.IntEnum):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


def _config_entry(entries: Mapping[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f'there is no config entry "{key}"')
    return entries[key]


@dataclass(slots=True, eq=False, kw_only=True, weakref_slot=True)
class SessionOptions:
    """How to load and run a model. A session takes a copy, so later changes do not affect it."""

    intra_op_num_threads: int = 0
    """The most threads that one run uses. 0 means one for each core that the process may use."""
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    optimized_model_filepath: str | os.PathLike[str] = ""
    """Where to save a model that any ONNX runtime can load."""
    enable_profiling: bool = False
    """Records every run, for `InferenceSession.end_profiling`."""
    profile_file_prefix: str = "onnxruntime_profile_"
    log_severity_level: int = -1
    """0 logs the backend of every node. -1 follows `set_default_logger_severity`."""
    logid: str = ""
    use_per_session_threads: bool = True
    """If false, `set_global_thread_pool_sizes` decides the number of threads."""

    # These tune parts of ONNX Runtime that Ortolan does not have.
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    inter_op_num_threads: int = 0
    log_verbosity_level: int = 0
    use_deterministic_compute: bool = False

    _config: dict[str, str] = field(default_factory=dict, init=False)
    _sizes_by_name: dict[str, int] = field(default_factory=dict, init=False)
    _sizes_by_denotation: dict[str, int] = field(default_factory=dict, init=False)
    _initializers: dict[str, Array] = field(default_factory=dict, init=False, repr=False)
    _external_files: dict[str, Array] = field(default_factory=dict, init=False, repr=False)
    _libraries: dict[str, CustomOpLibrary] = field(default_factory=dict, init=False, repr=False)
    _has_providers: bool = field(default=False, init=False, repr=False)
    _load_cancelled: bool = field(default=False, init=False, repr=False)
    _python_operators: list[PythonOperator] = field(default_factory=list, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Sets one of ONNX Runtime's keys, or one that starts with "ortolan."."""
        _native.SessionOptions().set_config_entry(key, value)
        self._config[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _config_entry(self._config, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Fixes the size of the inputs' dimensions of this name."""
        self._sizes_by_name[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Fixes the size of the inputs' dimensions with this denotation."""
        self._sizes_by_denotation[denotation] = size

    def add_initializer(self, name: str, value: OrtValue | Array) -> None:
        """Replaces an initializer of the model. Each session copies it as it loads."""
        self._initializers[name] = as_array(value)

    def add_external_initializers(
        self, names: Sequence[str], values: Sequence[OrtValue | Array]
    ) -> None:
        """Supplies initializers that the model keeps as external data."""
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        """Supplies the contents of external data files, by the names that the model uses."""
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            self._external_files[name] = np.frombuffer(buffer, np.uint8, count=length)

    def register_custom_ops_library(self, path: LibraryPath) -> None:
        """Loads and checks a library of operators that were written for ONNX Runtime."""
        library = CustomOpLibrary(path, self._config)
        self._libraries[library.path] = library

    def add_provider(self, name: str, options: Mapping[str, str]) -> None:
        check_providers([name], None)
        self._has_providers = True

    def add_provider_for_devices(
        self, devices: Sequence[OrtEpDevice], options: Mapping[str, str]
    ) -> None:
        self._has_providers = True

    def set_provider_selection_policy(self, policy: OrtExecutionProviderDevicePolicy) -> None:
        """Every policy selects the CPU."""
        self._has_providers = True

    def set_provider_selection_policy_delegate(self, delegate: Callable[..., Any]) -> None:
        """The delegate is not called, as there is only the CPU to select."""
        self._has_providers = True

    def has_providers(self) -> bool:
        return self._has_providers

    def register_python_operator(
        self,
        name: str,
        function: Callable[..., Any],
        *,
        domain: str = PYTHON_DOMAIN,
        output_types: OutputTypes = None,
    ) -> None:
        """Runs nodes of this type as `function(*inputs, **attributes)`, on read-only arrays.

        It returns an array, or a tuple of them. `output_types` lists their element types, or is a
        function from the inputs' types to that list. By default an output has the type that the
        model declares for it, or else that of the first input.
        """
        create = functools.partial(create_node, function, output_types)
        self._python_operators.append(PythonOperator(domain, name, create))

    def set_load_cancellation_flag(self, cancel: bool) -> None:
        """Makes sessions that are being created with these options raise `ModelLoadCanceled`."""
        self._load_cancelled = cancel

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        for name in (entry.name for entry in fields(self)):
            setattr(twin, name, copy.copy(getattr(self, name)))
        return twin

    def _check_not_cancelled(self) -> None:
        if self._load_cancelled:
            raise errors.ModelLoadCanceled("loading the model was cancelled")

    def _save_request(self) -> _native.SaveRequest | None:
        if not self.optimized_model_filepath:
            return None
        request = _native.SaveRequest(os.fsencode(self.optimized_model_filepath))
        for key, value in self._config.items():
            request.set_config_entry(key, value)
        return request

    def _to_native(self) -> _native.SessionOptions:
        native = _native.SessionOptions()
        threads = (
            self.intra_op_num_threads
            if self.use_per_session_threads
            else environment.defaults.global_threads
        )
        # ONNX Runtime's clients pass -1 for the default too.
        native.threads = max(threads, 0)
        native.set_optimization(GraphOptimizationLevel(self.graph_optimization_level))
        for key, value in self._config.items():
            native.set_config_entry(key, value)
        for name, size in self._sizes_by_name.items():
            native.fix_dimension_by_name(name, size)
        for denotation, size in self._sizes_by_denotation.items():
            native.fix_dimension_by_denotation(denotation, size)
        for operator in self._python_operators:
            _native.add_python_operator(native, operator.domain, operator.name, operator.create)
        for name, array in self._initializers.items():
            native.add_initializer(name, array)
        for name, array in self._external_files.items():
            native.add_external_data_file(name, array)
        for library in self._libraries.values():
            severity = environment.threshold(self.log_severity_level)
            library.native.add_to(native, severity, self.logid, self._config)
        return native


class RunOptions(_native.RunControl):
    """Options for runs. Set `terminate` from any thread to stop the runs that use them."""

    def __init__(self) -> None:
        super().__init__()
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False
        self._config: dict[str, str] = {}

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Stores the entry. None of ONNX Runtime's keys changes a run."""
        self._config[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _config_entry(self._config, key)

    def add_active_adapter(self, adapter: unsupported.LoraAdapter) -> None:
        unsupported.refuse(unsupported.LoraAdapter.feature)
