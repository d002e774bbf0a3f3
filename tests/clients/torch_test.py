import pytest
import torch
from onnx import TensorProto

import ortolan
from python.tests import models


@pytest.mark.parametrize(
    ("dtype", "element"),
    [
        (torch.float32, TensorProto.FLOAT),
        (torch.float16, TensorProto.FLOAT16),
        (torch.bfloat16, TensorProto.BFLOAT16),
        (torch.float8_e4m3fn, TensorProto.FLOAT8E4M3FN),
        (torch.int64, TensorProto.INT64),
        (torch.bool, TensorProto.BOOL),
    ],
)
def test_tensors_in_and_out(dtype, element):
    session = ortolan.InferenceSession(models.tensor_identity(element))
    matrix = torch.arange(6).reshape(2, 3).to(dtype)
    for x in (matrix, matrix.T, matrix[1, 2], matrix[:0]):
        (y,) = session.run_torch(None, {"x": x})
        assert y.dtype == dtype and torch.equal(y.float(), x.float())


def test_memory_is_shared():
    x = torch.zeros(3, dtype=torch.bfloat16)
    value = ortolan.OrtValue.from_dlpack(x)
    assert value.data_ptr() == x.data_ptr() == torch.from_dlpack(value).data_ptr()
    value.torch()[1] = 2
    assert x.tolist() == [0, 2, 0]


def test_tensors_with_hidden_state():
    session = ortolan.InferenceSession(models.tensor_identity(TensorProto.FLOAT))
    assert session.run(None, {"x": torch.ones(1, requires_grad=True) * 2})[0] == 2
    assert session.run(None, {"x": torch.tensor([1j]).conj().imag})[0] == -1
    with pytest.raises(ortolan.InvalidArgument, match='"x"'):
        session.run(None, {"x": torch.ones(1, device="meta")})


def test_an_output_bound_to_a_tensor():
    session, total = ortolan.InferenceSession(models.add_and_negate()), torch.zeros(2)
    binding = session.io_binding()
    binding.bind_cpu_input("a", torch.ones(2))
    binding.bind_cpu_input("b", torch.arange(2.0))
    binding.bind_ortvalue_output("sum", ortolan.OrtValue.from_dlpack(total))
    session.run_with_iobinding(binding)
    assert total.tolist() == [1, 2]
