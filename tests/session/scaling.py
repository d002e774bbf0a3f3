"""Usage: tools/python -m tests.session.scaling [NAME...]

Shows how a load and a first run grow with the size of a graph, and how soon a model that is past a
limit is refused. Times are processor time.
"""

import multiprocessing
import re
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import ortolan

SIZES = 25_000, 100_000
HEADER = '<ir_version: 10, opset_import: ["": 21, "local": 1]>'
CONSTANTS = "float[4] c = {1, 2, 3, 4}, float[1, 1, 1, 1] w = {1}, float s = {0.5}"


def each(count: int, pattern: str, joint: str = " ") -> str:
    """Repeats the pattern, with # for 0, 1, 2... and $ for the number after."""
    return joint.join(pattern.replace("#", str(i)).replace("$", str(i + 1)) for i in range(count))


def parse(body: str, outputs: str = "y", functions: str = "", stored: str = "") -> onnx.ModelProto:
    return onnx.parser.parse_model(
        f"{HEADER} g (float[1, 1, 4, 4] x0, bool go) => ({outputs}) <{CONSTANTS}{stored}>"
        f"{{ {body} }} {functions}"
    )


def chain(nodes: int, link: str, functions: str = "") -> onnx.ModelProto:
    count = nodes // len(re.findall(r"= [\w.]+[<(]", link))
    return parse(each(count, link), f"x{count}", functions)


def join(count: int, pattern: str) -> str:
    return f" y = Concat<axis = 0>({each(count, pattern, ',')})"


def branch(body: str, result: str) -> str:
    return f"If<then_branch = t () => ({result}) {{ {body} }}, else_branch = e () => (x0) {{}}>(go)"


def nested(nodes: int, depth: int) -> onnx.ModelProto:
    count, body = nodes // depth, ""
    for level in reversed(range(depth)):
        source = f"v{level - 1}_{count}" if level else "x0"
        own = f"v{level}_0 = Neg({source}) " + each(count, f"v{level}_$ = Softmax(v{level}_#)")
        inner = branch(body, f"y{level + 1}") if body else f"Neg(v{level}_{count})"
        body = f"{own} y{level} = {inner}"
    return parse(body, "y0")


def function(name: str, body: str, attributes: str = "") -> str:
    return f'<domain: "local", opset_import: ["": 21]> {name} {attributes} (x0) => (y) {{ {body} }}'


GRAPHS: dict[str, Callable[[int], onnx.ModelProto]] = {
    "one constant": lambda n: chain(n, "x$ = Add(x#, c)"),
    "mixed chain": lambda n: chain(n, "a# = Add(x#, c) x$ = Softmax(a#)"),
    "convolutions": lambda n: chain(n, "a# = Conv(x#, w) x$ = Relu(a#)"),
    "quantised": lambda n: chain(n, "a# = QuantizeLinear(x#, s) x$ = DequantizeLinear(a#, s)"),
    "views": lambda n: chain(n, "a# = Shape(x#) x$ = Reshape(x#, a#)"),
    "transposes": lambda n: chain(n, "x$ = Transpose<perm = [0, 1, 3, 2]>(x#)"),
    "duplicates": lambda n: parse(each(n, "a# = Softmax(x0)") + join(n, "a#")),
    "fan-in": lambda n: parse(each(n, "x$ = Softmax(x#)") + join(n, "x$")),
    "sum": lambda n: parse(each(n, "x$ = Softmax(x#)") + f" y = Sum({each(n, 'x$', ',')})"),
    "split": lambda n: parse(
        f"{join(n, 'x0')} {each(n, 'a#', ',')} = Split<num_outputs = {n}>(y)", each(n, "a#", ",")
    ),
    "outputs": lambda n: parse(each(n, "x$ = Neg(x#) "), each(n, "x$", ",")),
    "folded outputs": lambda n: parse(each(n, "a# = Neg(c)"), each(n, "a#", ",")),
    "initializers": lambda n: parse(
        each(n, "x$ = Add(x#, k#)"), f"x{n}", stored=each(n, ", float[1] k# = {#}", "")
    ),
    "calls": lambda n: chain(n, "x$ = local.f(x#)", function("f", "y = Softmax(x0)")),
    "many subgraphs": lambda n: chain(n, f"x$ = {branch('r = Neg(x#)', 'r')}"),
    "captures": lambda n: parse(
        each(n, "x$ = Neg(x#)") + f" z = {branch(join(n, 'x$'), 'y')}", "z"
    ),
    "nested 25 deep": lambda n: nested(n, 25),
    "nested, 4,000 a level": lambda n: nested(n, n // 4000),
}


def doubling(leaf: str, levels: int) -> onnx.ModelProto:
    twice = function("f$", "t = local.f#(x0) y = local.f#(t)")
    return parse(f"y = local.f{levels}(x0)", functions=function("f0", leaf) + each(levels, twice))


def doubling_by_attribute() -> onnx.ModelProto:
    """Each function is given a graph that calls the next one, and uses it twice."""
    both = "y = If<then_branch: graph = @g, else_branch: graph = @g>(x0)"
    call = "y = local.both<g = b () => (r) { r = local.f#(x0) }>(x0)"
    functions = function("both", both, "<g>") + function("f0", "y = Not(x0)")
    return parse("y = local.f20(go)", functions=functions + each(20, function("f$", call)))


def sparse(count: int, elements: int) -> onnx.ModelProto:
    model = parse("y = Neg(x0)")
    for i in range(count):
        value = numpy_helper.from_array(np.ones(1, np.float32), f"sparse{i}")
        index = numpy_helper.from_array(np.zeros(1, np.int64))
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(value, index, [elements]))
    return model


PAST_LIMITS: dict[str, Callable[[], onnx.ModelProto]] = {
    "inlined nodes": lambda: doubling("y = Neg(x0)", 40),
    "inlined graph attributes": doubling_by_attribute,
    "inlined bytes": lambda: doubling(f"y = Sum({each(10_000, 'x0', ',')})", 18),
    "call depth": lambda: parse(
        "y = local.f0(x0)", functions=each(10_000, function("f#", "y = local.f$(x0)"))
    ),
    "rank": lambda: parse("y = Reshape(x0, k)", stored=f", int64[65] k = {{{'1,' * 64} 16}}"),
    "one sparse tensor": lambda: sparse(1, 1 << 40),
    "many sparse tensors": lambda: sparse(2000, 1 << 18),
}


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def load_and_run(model: bytes) -> tuple[float, float, str]:
    """Returns the seconds, the growth of peak memory, and the error if there is one."""
    options = ortolan.SessionOptions(intra_op_num_threads=1)
    feed = {"x0": np.ones((1, 1, 4, 4), np.float32), "go": np.array(True)}
    ortolan.InferenceSession(parse("y = Neg(x0)"), options).run(None, feed)
    before, start, error = megabytes("VmRSS"), time.process_time(), ""
    try:
        ortolan.InferenceSession(model, options).run(None, feed)
    except ortolan.Fail as failure:
        error = str(failure)
    return time.process_time() - start, megabytes("VmHWM") - before, error


def measure(model: onnx.ModelProto) -> tuple[float, float, str]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as fresh:
        return fresh.submit(load_and_run, model.SerializeToString()).result()


def main(names: list[str]) -> None:
    print(f"At {SIZES[1]:,} nodes, and as a multiple of {SIZES[0]:,}")
    for name, make in GRAPHS.items():
        if not names or name in names:
            small, (seconds, memory, error) = (measure(make(size)) for size in SIZES)
            print(
                f"{name:26} {seconds:5.2f} s {seconds / small[0]:4.1f}x"
                f" {memory:5.0f} MB {memory / small[1]:4.1f}x {error[-80:]}",
                flush=True,
            )
    print("Past a limit")
    for name, make_excess in PAST_LIMITS.items():
        if not names or name in names:
            seconds, _, error = measure(make_excess())
            print(f"{name:26} {seconds:5.2f} s {error[-80:] or 'NOT REFUSED'}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
