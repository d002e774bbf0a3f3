"""`OrtValue`, which here is a view of a NumPy array, a list or a dict."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from ortolan import _interop, _native, errors
from ortolan._interop import Array
from ortolan.devices import OrtMemoryInfo, check_device

if TYPE_CHECKING:
    import torch

ElementType = int | npt.DTypeLike


def to_dtype(element_type: ElementType) -> np.dtype[Any]:
    """Takes a NumPy type, or a number from `onnx.TensorProto`."""
    if isinstance(element_type, int):
        return _native.dtype_of(element_type)
    return _native.dtype_of(_native.element_type(np.dtype(element_type))[0])


class OrtValue:
    """A tensor, a sequence, a map or an empty optional.

    A tensor shares memory with the array that it was made from, and speaks DLPack.
    """

    def __init__(self, content: Any, type_name: str = "") -> None:
        if isinstance(content, OrtValue):
            content, type_name = content.numpy(), content.data_type()
        self._ort_value_content: Any = content
        self._type_name: str = type_name

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> "OrtValue":
        """Shares the array's memory if it is contiguous, and otherwise copies it."""
        check_device(device_type)
        array = _interop.as_array(numpy_obj)
        _native.element_type(array.dtype)
        return cls(np.asarray(array, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: Array, /, onnx_element_type: int
    ) -> "OrtValue":
        """Reads the array's bytes as another type of the same size."""
        dtype = to_dtype(onnx_element_type)
        name = _native.element_type(dtype)[1]
        # ONNX Runtime would read several elements from each byte.
        narrow = name in ("int4", "uint4", "int2", "uint2", "float4e2m1")
        if dtype != data.dtype and (narrow or dtype.itemsize != data.itemsize):
            raise errors.InvalidArgument(
                f"cannot read an array of {data.dtype} as {name}; pass one of {dtype}"
            )
        return cls(np.asarray(data, order="C").view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> "OrtValue":
        """Allocates a tensor of zeros."""
        check_device(device_type)
        return cls(np.zeros(shape, to_dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, is_bool_tensor: bool = False) -> "OrtValue":
        """Shares the memory of a DLPack capsule, or of a tensor of PyTorch or another library."""
        array = _interop.from_dlpack(data)
        return cls(array.view(np.bool_) if is_bool_tensor else array)

    def _tensor(self) -> Array:
        if not isinstance(self._ort_value_content, np.ndarray):
            raise errors.InvalidArgument(
                f"this OrtValue holds no tensor; its type is {self._type_name}"
            )
        return self._ort_value_content

    def numpy(self) -> Any:
        """The array itself, with no copy. A sequence is a list, and a map a dict."""
        return self._ort_value_content

    def torch(self) -> "torch.Tensor":
        """A PyTorch tensor on the same memory."""
        import torch

        return torch.from_dlpack(self)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self._tensor(), dtype) if copy else np.asarray(self._tensor(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return _interop.to_dlpack(self._tensor(), **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _interop.DLPACK_CPU

    def to_dlpack(self) -> object:
        """A DLPack capsule on the same memory."""
        return self.__dlpack__()

    def update_inplace(self, np_arr: "Array | OrtValue") -> None:
        """Overwrites the elements with those of an array of the same type and size."""
        source, target = _interop.as_array(np_arr), self._tensor()
        if to_dtype(source.dtype) != to_dtype(target.dtype) or source.size != target.size:
            raise errors.InvalidArgument(
                f"cannot update {target.dtype} {list(target.shape)} "
                f"from {source.dtype} {list(source.shape)}"
            )
        target[...] = source.reshape(target.shape)

    def data_ptr(self) -> int:
        return self._tensor().ctypes.data if self._tensor().size else 0

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self._tensor().shape)

    def data_type(self) -> str:
        """Such as "tensor(float)"."""
        if self.is_tensor():
            return f"tensor({_native.element_type(self._tensor().dtype)[1]})"
        return self._type_name

    def element_type(self) -> int:
        """The number in `onnx.TensorProto`, of a tensor or of the tensors in a sequence."""
        name = self.data_type().rstrip(")").rpartition("(")[2]
        return _native.element_type(_native.dtype_named(name))[0]

    def tensor_size_in_bytes(self) -> int:
        return self._tensor().nbytes

    def has_value(self) -> bool:
        return self._ort_value_content is not None

    def is_tensor(self) -> bool:
        return isinstance(self._ort_value_content, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._ort_value_content, list) and "seq(tensor" in self._type_name

    def is_sparse_tensor(self) -> bool:
        return False

    def __repr__(self) -> str:
        return f"OrtValue({self.data_type()}{f', {self.shape()}' if self.is_tensor() else ''})"


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: None = None) -> None:
    """Copies each tensor of `src` into its counterpart in `dst`."""
    for source, destination in zip(src, dst, strict=True):
        destination.update_inplace(source)
