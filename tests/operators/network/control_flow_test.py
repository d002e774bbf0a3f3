import threading

import pytest

import ortolan
from tests.operators.network.nodes import BACKENDS, floats, ints, normal, parse


@pytest.mark.parametrize("outer", [False, True])
@pytest.mark.parametrize("inner", [False, True])
def test_nested_branches_read_outer_values(outer, inner):
    text = """g (bool outer, bool inner, float[N] x) => (float[?] y) {
        twice = Add(x, x)
        y = If(outer) <
            then_branch = a () => (float[?] r) {
                r = If(inner) <
                    then_branch = b () => (float[?] s) { s = Identity(twice) },
                    else_branch = c () => (float[?] t) { t = Concat<axis = 0>(x, twice) }>
            },
            else_branch = d () => (float[?] u) { u = Constant<value = float[1] {7}>() }>
    }"""
    parse(text, outer=outer, inner=inner, x=normal(3)).matches_ort()


LOOP = """g (int64 limit, bool start, int64 stop, float[2] x)
        => (float[?] a, float[?] b, int64[?] steps, float[?, 2] xs) {
    a, b, steps, xs = Loop(limit, start, x, x) <
        body = body (int64 i, bool go, float[?] p, float[?] q)
            => (bool again, float[?] grown, float[?] previous, int64 step, float[2] same) {
        again = Less(i, stop)
        grown = Concat<axis = 0>(p, x)
        previous = Identity(p)
        step = Identity(i)
        same = Identity(x)
    }>
}"""


@pytest.mark.parametrize(
    "limit, start, stop", [(5, True, 9), (5, True, 2), (0, True, 9), (5, False, 9), (-1, True, 9)]
)
def test_loop(limit, start, stop):
    parse(LOOP, limit=limit, start=start, stop=stop, x=normal(2)).matches_ort()


@pytest.mark.parametrize("arguments", ['limit, ""', '"", start'])
def test_loop_with_an_omitted_input(arguments):
    parse(
        LOOP.replace("limit, start, x", f"{arguments}, x"), limit=5, start=True, stop=2, x=normal(2)
    ).matches_ort()


def test_scan_outputs_must_keep_their_shape():
    text = LOOP.replace("same = Identity(x)", "same = Identity(p)")
    parse(text, limit=2, start=True, stop=9, x=normal(2)).fails(
        r"\[2\] in one iteration, but \[4\]"
    )


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_endless_loop_can_be_cancelled(backend):
    case = parse("""g () => (float y) {
        yes = Constant<value = bool {1}>()
        zero = Constant<value = float {0}>()
        y = Loop("", yes, zero) <body = body (int64 i, bool go, float x) => (bool go, float x) {}>
    }""")
    session = case.session(backend)
    options = ortolan.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    with pytest.raises(ortolan.Fail, match="(?i)terminate|cancel"):
        session.run(None, {}, options)


SUM = """body = body (float[?] sum, float[?] a, float[?] b) => (float[?] next, float[?] seen) {
    product = Mul(a, b)
    next = Add(sum, product)
    seen = Identity(next)
}"""


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("direction", [0, 1])
def test_scan(axis, direction):
    text = f"""g (float[3] s, float[4, 3] x, float[3, 4] z) => (float[3] total, float[?, ?] all) {{
        total, all = Scan(s, x, z) <num_scan_inputs = 2, scan_input_axes = [0, -1],
            scan_input_directions = [1, 0], scan_output_axes = [{axis}],
            scan_output_directions = [{direction}], {SUM}>
    }}"""
    parse(text, s=normal(3), x=normal(4, 3), z=normal(3, 4)).matches_ort()


def test_scan_with_a_batch():
    text = f"""g (int64[2] n, float[2, 3] s, float[2, 4, 3] x)
            => (float[2, 3] total, float[2, 4, 3] all) {{
        total, all = Scan(n, s, x, x) <num_scan_inputs = 2, directions = [1, 0], {SUM}>
    }}"""
    parse(text, opset=8, n=ints(2, 4), s=normal(2, 3), x=normal(2, 4, 3)).matches_ort()
    parse(text, opset=8, n=ints(2, 5), s=normal(2, 3), x=normal(2, 4, 3)).fails(
        "sequence_lens holds 5"
    )


def test_scan_inputs_must_have_one_length():
    text = f"""g (float[1] s, float[?, 1] x, float[?, 1] z) => (float[1] total) {{
        total, all = Scan(s, x, z) <num_scan_inputs = 2, {SUM}>
    }}"""
    parse(text, s=floats(0), x=normal(4, 1), z=normal(3, 1)).fails("length 3")


def test_bad_branches():
    text = """g (bool[?] c) => (y) {
        y = If(c) <then_branch = a () => (r) { r = Constant<value = float {1}>() },
                   else_branch = b () => (s) { s = Constant<value = TYPE {1}>() }>
    }"""
    parse(text.replace("TYPE", "int32"), c=[True]).fails("else_branch")
    parse(text.replace("TYPE", "float"), c=[True, False]).fails("1 element")
