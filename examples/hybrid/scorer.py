"""A module in which a graph, a Python function and a compiled kernel call each other.

Usage: python scorer.py [FOLDER]

With a folder, it also exports the part that needs no Python, for run_export.c.
"""

import sys

import numpy as np

from ortolan.script import BasePyModule
from ortolan.script import ir as I
from ortolan.script import relax as R
from ortolan.script import tir as T

Vector = R.Tensor(("n",), "float32")


@I.ir_module
class Scorer(BasePyModule):
    @T.prim_func
    def root(src: T.handle, dst: T.handle):
        n = T.int64()
        x = T.match_buffer(src, (n,), "float32")
        y = T.match_buffer(dst, (n,), "float32")
        for i in range(n):
            y[i] = T.sqrt(T.max(x[i], 0.0))

    @I.pyfunc
    def normalise(self, x):
        y = self.call_tir(self.root, [x], out_sinfo=Vector)
        return y / y.sum()

    @R.function
    def main(a: Vector, b: Vector):
        return R.call_py_func("normalise", (R.add(a, b),), out_sinfo=Vector)

    @R.function
    def roots(x: Vector):
        y = R.call_tir(Scorer.root, (x,), out_sinfo=Vector)
        return y / R.sum(y)


if __name__ == "__main__":
    scorer = Scorer()
    scorer.show()
    a = np.array([1, 3, -4], np.float32)
    b = np.array([0, 6, 1], np.float32)
    print("through Python:", scorer.main(a, b))
    print("without Python:", scorer.roots(a + b))
    if len(sys.argv) > 1:
        print("wrote", *scorer.export(sys.argv[1], graphs=["roots"]))
