"""ONNX Runtime's providers, devices and kinds of memory. Ortolan has the CPU alone."""

import enum
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ortolan import errors

CPU_PROVIDER = "CPUExecutionProvider"

Providers = Sequence[str | tuple[str, Mapping[Any, Any]]]
ProviderOptions = Sequence[Mapping[Any, Any]]


def get_device() -> str:
    """Returns "CPU"."""
    return "CPU"


def get_available_providers() -> list[str]:
    """Returns the CPU provider, which stands for all of Ortolan's backends."""
    return [CPU_PROVIDER]


def get_all_providers() -> list[str]:
    """The same as `get_available_providers`."""
    return get_available_providers()


def check_providers(providers: Providers | None, options: ProviderOptions | None) -> None:
    """Warns about each provider but the CPU's, which runs the model in any case."""
    if isinstance(providers, str):
        providers = [providers]
    if providers and options and len(providers) != len(options):
        raise ValueError("providers and provider_options must have the same length")
    for provider in providers or ():
        name = provider[0] if isinstance(provider, tuple | list) and provider else provider
        if not isinstance(name, str):
            raise ValueError(f"a provider is a name or a (name, options) pair, not {provider!r}")
        if name != CPU_PROVIDER:
            warnings.warn(f"{name} is not available, so {CPU_PROVIDER} is used", stacklevel=3)


def check_device(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise errors.InvalidArgument(f'Ortolan has no device "{device_type}", only "cpu"')


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtDeviceMemoryType(enum.IntEnum):
    DEFAULT = 0
    HOST_ACCESSIBLE = 5


class OrtMemoryInfoDeviceType(enum.IntEnum):
    CPU = 0
    GPU = 1
    FPGA = 2
    NPU = 3


class OrtHardwareDeviceType(enum.IntEnum):
    CPU = 0
    GPU = 1
    NPU = 2


@dataclass(frozen=True)
class OrtDevice:
    """The CPU."""

    @staticmethod
    def make(ort_device_name: str, device_id: int = 0, vendor_id: int = -1) -> "OrtDevice":
        check_device(ort_device_name)
        return OrtDevice()

    def device_id(self) -> int:
        return 0

    def device_type(self) -> int:
        return OrtMemoryInfoDeviceType.CPU

    def device_vendor_id(self) -> int:
        return 0

    def device_mem_type(self) -> OrtDeviceMemoryType:
        return OrtDeviceMemoryType.DEFAULT


def cpu(index: int = 0) -> OrtDevice:
    """The device for a module of `ortolan.script`."""
    return OrtDevice.make("cpu", index)


@dataclass(frozen=True)
class OrtMemoryInfo:
    """Host memory."""

    name: str = "Cpu"
    allocator_type: OrtAllocatorType = OrtAllocatorType.ORT_DEVICE_ALLOCATOR
    device_id: int = 0
    mem_type: OrtMemType = OrtMemType.DEFAULT
    device_mem_type: OrtDeviceMemoryType = OrtDeviceMemoryType.DEFAULT
    device_vendor_id: int = 0

    def __post_init__(self) -> None:
        check_device(self.name)


class OrtArenaCfg:
    """Accepted and ignored: Ortolan plans its arenas from the model."""

    def __init__(self, *settings: int | Mapping[str, int]) -> None:
        pass


@dataclass(frozen=True)
class OrtHardwareDevice:
    type: OrtHardwareDeviceType = OrtHardwareDeviceType.CPU
    vendor: str = ""
    vendor_id: int = 0
    device_id: int = 0
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class OrtEpDevice:
    ep_name: str = CPU_PROVIDER
    ep_vendor: str = "Ortolan"
    ep_metadata: dict[str, str] = field(default_factory=dict)
    ep_options: dict[str, str] = field(default_factory=dict)
    device: OrtHardwareDevice = field(default_factory=OrtHardwareDevice)

    def memory_info(self, memory_type: OrtDeviceMemoryType) -> OrtMemoryInfo:
        return OrtMemoryInfo()


def get_ep_devices() -> list[OrtEpDevice]:
    """Returns the CPU."""
    return [OrtEpDevice()]
