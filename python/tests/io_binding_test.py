import numpy as np
import pytest

import ortolan
from ortolan import OrtValue
from python.tests import models


def bound(model, **inputs):
    session = ortolan.InferenceSession(model)
    binding = session.io_binding()
    for name, value in inputs.items():
        binding.bind_cpu_input(name, value)
    return session, binding


def test_an_output_may_share_memory_with_an_input():
    a, b = models.floats(1, 2), models.floats(10, 20)
    session, binding = bound(models.add_and_negate(), a=a, b=b)
    binding.bind_ortvalue_output("sum", OrtValue.ortvalue_from_numpy(a))
    binding.bind_ortvalue_output("negated", OrtValue.ortvalue_from_numpy(b))
    session.run_with_iobinding(binding)
    assert (a.tolist(), b.tolist()) == ([11, 22], [-1, -2])


def test_an_allocated_output_follows_the_inputs_and_is_never_overwritten():
    session, binding = bound(models.add_and_negate(), a=[1], b=[2])
    binding.bind_output("sum")
    session.run_with_iobinding(binding)
    (first,) = binding.get_outputs()
    binding.bind_ortvalue_input("a", first)
    session.run_with_iobinding(binding)
    assert (first.numpy(), binding.copy_outputs_to_cpu()[0]) == (3, 5)


@pytest.mark.parametrize(
    "array",
    [
        np.zeros(3, np.float32),
        np.zeros(2),
        np.zeros(4, np.float32)[::2],
        np.frombuffer(bytes(8), np.float32),
    ],
    ids=["shape", "type", "strided", "read-only"],
)
def test_a_destination_that_does_not_fit(array):
    session, binding = bound(models.add_and_negate(), a=[1, 2], b=[3, 4])
    binding.bind_ortvalue_output("sum", OrtValue.from_dlpack(array))
    with pytest.raises(ortolan.InvalidArgument, match='"sum"'):
        session.run_with_iobinding(binding)
    assert not array.any()


@pytest.mark.parametrize(
    ("bind", "message"),
    [
        (lambda b: b.bind_cpu_input("c", [1]), 'no input "c"'),
        (lambda b: b.bind_output("c"), 'no output "c"'),
        (lambda b: b.bind_output("sum", "cuda"), "cuda"),
        (lambda b: b.bind_input("a", "cpu", 0, np.float32, [1], 0), "null"),
        (lambda b: b.bind_input("a", "cpu", 0, np.float32, [-1], 64), "negative"),
        (lambda b: b.bind_input("a", "cpu", 0, object, [1], 64), "strings"),
        (lambda b: b.bind_input("a", "cpu", 0, 99, [1], 64), "99"),
    ],
)
def test_a_bad_binding(bind, message):
    with pytest.raises(ortolan.InvalidArgument, match=message):
        bind(bound(models.add_and_negate())[1])
