"""ONNX Runtime's exception classes. Here they all derive from `Fail`."""


class Fail(Exception):
    """Any failure to load or run a model."""


class InvalidArgument(Fail):
    """An input or an option is wrong."""


class MissingInput(InvalidArgument, ValueError):
    """A required input was not fed."""


class InvalidGraph(InvalidArgument):
    """The model breaks a rule of ONNX."""


class InvalidProtobuf(Fail):
    """The file is damaged, or is not an ONNX model."""


class NoSuchFile(Fail):
    """The model, or a file that it needs, is missing."""


class NotFound(Fail):
    """Something that was asked for by name does not exist."""


class NotImplemented(Fail):
    """The request is valid, but Ortolan does not support it."""


class RuntimeException(Fail):
    """A kernel or a plugin failed."""


class OutOfMemory(RuntimeException, MemoryError):
    """An allocation failed, or would pass the session's memory limit."""


class ModelLoadCanceled(Fail):
    """`SessionOptions.set_load_cancellation_flag` was set."""


# Never raised. Programs written for ONNX Runtime name them in `except` clauses.
class DeviceReset(Fail): ...


class EngineError(Fail): ...


class EPFail(Fail): ...


class ModelLoaded(Fail): ...


class ModelRequiresCompilation(Fail): ...


class NoModel(Fail): ...
