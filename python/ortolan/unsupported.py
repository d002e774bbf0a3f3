"""Parts of ONNX Runtime's API that Ortolan lacks. They can be imported, and refuse to be used."""

from typing import Any, ClassVar, NoReturn

from ortolan import errors


def refuse(feature: str) -> NoReturn:
    raise errors.NotImplemented(f"Ortolan does not support {feature}")


class _Unsupported:
    feature: ClassVar[str]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        refuse(self.feature)


class SparseTensor(_Unsupported):
    feature = "sparse tensors as inputs or outputs"
    sparse_coo_from_numpy = sparse_csr_from_numpy = staticmethod(lambda *args: SparseTensor())


class LoraAdapter(_Unsupported):
    feature = "LoRA adapter files; feed the adapter's weights as overridable initializers"


class AdapterFormat(LoraAdapter):
    read_adapter = staticmethod(lambda path: AdapterFormat())


class ModelCompiler(_Unsupported):
    feature = "compiling models ahead of time"


def register_execution_provider_library(name: str, path: str) -> NoReturn:
    refuse("execution provider plugins")


def unregister_execution_provider_library(name: str) -> NoReturn:
    refuse("execution provider plugins")
