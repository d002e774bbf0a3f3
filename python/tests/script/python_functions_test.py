import gc
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import parser

import ortolan
from ortolan.script import BasePyModule
from ortolan.script import ir as I
from ortolan.script import relax as R

Vector = R.Tensor(("n",), "float32")
X = np.array([1, -2, 3], np.float32)


@I.ir_module
class Hybrid(BasePyModule):
    def offset(self):
        return 10

    @I.pyfunc
    def shift(self, x):
        return x + self.offset()

    @I.pyfunc
    def split(x, limit):
        return x[x > limit], x.sum()

    @I.pyfunc
    def repeat(self, x: Vector, out):
        out[:] = np.tile(x, 2)

    @R.function
    def main(x: Vector):
        return R.call_py_func("shift", (x + x,), out_sinfo=Vector) * 2

    @R.function
    def late(x: Vector):
        return R.call_py_func("late_function", (x, -x), out_sinfo=Vector)

    @R.function
    def chain(x: Vector):
        first = R.call_py_func("step", (x + 1,), out_sinfo=Vector)
        return R.call_py_func("step", (first + 1,), out_sinfo=Vector) + 1

    @R.function
    def select(x: Vector):
        kinds = [R.Tensor(("kept",), "float32"), R.Tensor((), "float32")]
        kept, total = R.call_py_func("split", (x, 0), out_sinfo=kinds)
        return R.reshape(kept, (1, "kept")) / total

    @R.function
    def effects(x: Vector):
        R.call_py_func("step", (x,), out_sinfo=Vector)
        if R.sum(x) > 0:
            R.call_py_func("step", (x * 2,), out_sinfo=Vector)
        return -x

    @R.function
    def twice(x: Vector):
        return R.call_dps_packed("repeat", (x,), out_sinfo=R.Tensor(("2 * n",), "float32"))


@pytest.mark.parametrize(
    "make", [Hybrid, lambda: Hybrid(ortolan.cpu()), lambda: BasePyModule(Hybrid, ortolan.cpu())]
)
def test_construction(make):
    module = make()
    assert_array_equal(module.main(X), (2 * X + 10) * 2)
    assert_array_equal(module.call_py_func("shift", [X]), module.shift(X))
    assert module.device.device_id() == 0


def test_a_class_needs_no_base_and_keeps_its_constructor():
    @I.ir_module
    class Plain:
        def __init__(self):
            self.factor = 3

        @I.pyfunc
        def scale(self, x):
            return x * self.factor

    class Wrapper(BasePyModule):
        def __init__(self, module):
            super().__init__(module, ortolan.cpu())

    assert Wrapper(Plain).scale(2) == 6
    assert Plain().scale(2) == BasePyModule(Plain, ortolan.cpu()).call_py_func("scale", [2]) == 6


def test_a_subclass_replaces_functions():
    class Child(Hybrid):
        @I.pyfunc
        def shift(self, x):
            return x

    assert_array_equal(Child().main(X), X * 4)
    assert_array_equal(Hybrid().main(X), X * 4 + 20)


def test_reflection():
    module = Hybrid()
    module.add_python_function("extra", abs)
    assert list(Hybrid.pyfuncs) == ["shift", "split", "repeat"]
    assert Hybrid.pyfuncs["shift"](module, 1) == module.get_function("shift")(1) == 11
    assert module.extra(-1) == 1 and module.get_function("offset") is None
    assert module.list_functions() == {
        "tir": [],
        "relax": ["main", "late", "chain", "select", "effects", "twice"],
        "python": ["shift", "split", "repeat"],
        "extern": ["extra"],
    }
    with pytest.raises(ValueError, match="'main' is a kernel, a graph"):
        module.add_python_function("main", abs)


def test_names_are_looked_up_when_called_and_belong_to_one_module():
    first, second = Hybrid(), Hybrid()
    for call in (lambda: first.late(X), lambda: first.call_py_func("late_function", [X])):
        with pytest.raises(ValueError, match="^Python function 'late_function' not found.*shift"):
            call()
    first.add_python_function("late_function", np.maximum)
    second.add_python_function("late_function", lambda self, a, b: self.main(b))
    assert_array_equal(first.late(X), abs(X))
    assert_array_equal(second.late(X), first.main(-X))
    first.add_python_function("late_function", np.minimum)
    assert_array_equal(first.late(X), -abs(X))


def test_an_exception_keeps_its_type_and_traceback():
    class Refusal(Exception):
        pass

    def refuse(a, b):
        raise Refusal("no")

    module = Hybrid()
    module.add_python_function("late_function", refuse)
    with pytest.raises(Refusal, match="no") as caught:
        module.late(X)
    assert traceback.extract_tb(caught.tb)[-1].name == "refuse"
    module.add_python_function("late_function", np.add)
    assert not module.late(X).any()


@pytest.mark.parametrize(
    "function, error, message",
    [
        (lambda a, b: a[:2], ValueError, r"shape \(2,\).*\(3,\) here"),
        (lambda a, b: a.astype(np.float64), TypeError, "returned float64"),
        (lambda a, b: None, TypeError, "returned NoneType"),
        (lambda a, b: (a, b), TypeError, "returned 2 values"),
        (lambda a, b: np.add(a, b, out=b), ValueError, "read-only"),
    ],
)
def test_results_are_checked(function, error, message):
    module = Hybrid()
    module.add_python_function("late_function", function)
    with pytest.raises(error, match=message):
        module.late(X)


def test_several_results_and_sizes_that_depend_on_data():
    assert_array_equal(Hybrid().select(X), [[0.5, 1.5]])


def test_a_function_runs_even_if_its_result_is_unused():
    seen = []
    module = Hybrid()
    module.add_python_function("step", lambda x: seen.append(x[0]) or x)
    assert_array_equal(module.effects(X), -X)
    module.effects(-X)
    assert sorted(seen) == [-1, 1, 2]


def test_destination_passing():
    module = Hybrid()
    assert_array_equal(module.twice(X), [*X, *X])
    assert_array_equal(module.call_dps_packed("repeat", [X], R.Tensor(("2 * n",))), [*X, *X])


def test_tensors_are_not_copied():
    x, result = np.ones(10_000, np.float32), np.ones(10_000, np.float32)
    seen = []
    module = Hybrid()
    module.add_python_function("late_function", lambda a, b: seen.extend([a, b]) or result)
    assert np.shares_memory(module.late(x), result)
    assert np.shares_memory(seen[0], x) and not seen[1].flags.owndata
    assert x.flags.writeable


def test_a_function_may_keep_its_arguments():
    kept = []
    module = Hybrid()
    module.add_python_function("step", lambda x: kept.append(x) or x)
    for start in (0, 10):
        assert module.chain(np.full(1000, start, np.float32))[0] == start + 3
    assert [set(array.tolist()) for array in kept] == [{1}, {2}, {11}, {12}]


def test_functions_get_the_callers_kind_of_tensor():
    kinds = []
    module = Hybrid()
    module.add_python_function("step", lambda x: kinds.append(type(x)) or x)
    result = module.chain(ortolan.OrtValue.ortvalue_from_numpy(X))
    assert {*kinds, type(result)} == {ortolan.OrtValue}


def test_concurrent_calls():
    def work(number):
        module = Hybrid()
        module.add_python_function("step", lambda x: module.main(x) * 0 + x + number)
        return {float(module.chain(np.zeros(1000, np.float32))[0]) for _ in range(50)}

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [{3 + 2 * number} for number in range(8)]


def test_a_module_is_collected():
    module = Hybrid()
    module.main(X)
    reference = weakref.ref(module)
    del module
    gc.collect()
    assert reference() is None


def session_of(graph, *operators):
    options = ortolan.SessionOptions()
    for name, function, keywords in operators:
        options.register_python_operator(name, function, domain="py", **keywords)
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21, "py" : 1]> {graph}')
    return ortolan.InferenceSession(model.SerializeToString(), options)


@pytest.mark.parametrize("kind, dtype", [("float", "f4"), ("float16", "f2"), ("int64", "i8")])
def test_an_operator_with_variadic_inputs_and_list_attributes(kind, dtype):
    def mix(*tensors, weights, names, scale):
        assert names == ["p", "q"] and scale == [0.5] and tensors[0].dtype == dtype
        return sum(weight * tensor for weight, tensor in zip(weights, tensors, strict=True))

    session = session_of(
        f"""g ({kind}[N] a, {kind}[N] b) => ({kind}[N] y) {{
            c = py.Mix <weights = [1, 2, 3], names = ["p", "q"], scale = [0.5]> (a, b, a)
            y = Neg (c)
        }}""",
        ("Mix", mix, {}),
    )
    a = X.astype(dtype)
    assert_array_equal(session.run(None, {"a": a, "b": a * 2})[0], -8 * a, strict=True)


def test_an_operators_output_types():
    session = session_of(
        """g (string[N] words) => (string[N] upper, float[N] y) {
            upper, lengths = py.Describe (words, "")
            y = Cast <to = 1> (lengths)
        }""",
        (
            "Describe",
            lambda words, _: ([w.upper() for w in words], [len(w) for w in words]),
            {"output_types": lambda text, omitted: [text, np.int32]},
        ),
    )
    upper, lengths = session.run(None, {"words": np.array(["né", "abc"])})
    assert upper.tolist() == ["NÉ", "ABC"] and lengths.tolist() == [2, 3]


@pytest.mark.parametrize(
    "function, error, message",
    [
        (lambda x: x.astype(np.int8), ortolan.InvalidArgument, r"tensor\(int8\) for output 0"),
        (lambda x: (x, x), ortolan.InvalidArgument, "2 values for 1 outputs"),
        (lambda x: None, ortolan.InvalidArgument, "returned None"),
        (lambda x: {}["key"], KeyError, "key"),
    ],
)
def test_an_operator_that_fails(function, error, message):
    session = session_of("g (float[N] x) => (float[N] y) { y = py.F (x) }", ("F", function, {}))
    with pytest.raises(error, match=message):
        session.run(None, {"x": X})


def test_a_model_cannot_name_a_function_that_is_not_registered():
    with pytest.raises(ortolan.Fail, match="print"):
        session_of("g (float[N] x) => (float[N] y) { y = py.print (x) }")
