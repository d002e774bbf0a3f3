"""Writes the source of a library: each kernel's code, and the tables of native/kernel_abi.h."""

from collections.abc import Mapping

import numpy as np
from onnx.helper import np_dtype_to_tensor_dtype

from ortolan.script._kernel import analysis, tree
from ortolan.script._kernel import cpp_expressions as cpp
from ortolan.script._kernel.cpp_statements import FunctionWriter, Lines, braces
from ortolan.script._kernel.prover import Prover
from ortolan.script._kernel.signature import spec_of
from ortolan.script._kernel.tree import Buffer, Kernel, Var


def library_source(domain: str, kernels: Mapping[str, Kernel]) -> str:
    """The compiler's command line defines ORTOLAN_VARIANT, the name of the library's table."""
    lines = ['#include "kernel_loops.h"', "", "namespace ortolan::script {", "namespace {"]
    entries = []
    for number, (name, kernel) in enumerate(kernels.items()):
        space = f"kernel{number}"
        lines += braces(f"namespace {space}", _kernel(kernel))
        entries.append(
            f"{{{cpp.quote(name)}, {space}::kParameters, {len(kernel.parameters)}, "
            f"{space}::kSizes, {len(kernel.sizes)}, {space}::Dimensions, {space}::Run}},"
        )
    lines += _table("Kernel kKernels", entries)
    table = f"{{{cpp.quote(domain)}, kKernels, {len(kernels)}}}"
    lines += ["}", f'extern "C" const Library ORTOLAN_VARIANT = {table};', "}", ""]
    return "\n".join(lines)


def _table(declaration: str, entries: Lines) -> Lines:
    return braces(f"const {declaration}[{max(len(entries), 1)}] =", entries, ";")


def _kernel(kernel: Kernel) -> Lines:
    writer = FunctionWriter(kernel)
    known = Prover()
    # What the body takes, and the C++ that gets each from the arguments of Kernel::run.
    arguments: dict[Var | Buffer, str] = {}
    for position, buffer in enumerate(kernel.parameters):
        pointer = f"static_cast<{writer.pointer_type(buffer)}>(data[{position}])"
        if buffer in kernel.scalars:
            arguments[kernel.scalars[buffer]] = cpp.decode(buffer.dtype, f"*{pointer}")
        else:
            arguments[buffer] = pointer
    sizes = {
        size: f"{cpp.value_type(size.type)}(sizes[{i}])" for i, size in enumerate(kernel.sizes)
    }
    arguments.update(sizes.items())
    for variable in arguments:
        if isinstance(variable, Var):
            known.add_parameter(variable, is_size=variable in sizes)

    writer.function("Body", list(arguments), kernel.body, writer.block(kernel.body, known))
    writer.expressions.replacements.update(sizes.items())
    dimensions = [
        f"*dimensions++ = {writer.expressions.value(size, known)};"
        for buffer in kernel.parameters
        for size in buffer.shape
    ]
    sources = [
        f"{{{cpp.quote(size.name)}, {p}, {axis}}}," for size, (p, axis) in kernel.sizes.items()
    ]
    return [
        *writer.functions,
        *braces(
            "bool Run(Call& call, void* const* data, const int64_t* sizes)",
            [f"return Body({', '.join(['call', *arguments.values()])});"],
        ),
        *braces("void Dimensions(const int64_t* sizes, int64_t* dimensions)", dimensions),
        *_table("Parameter kParameters", [_parameter(p, kernel) for p in kernel.parameters]),
        *_table("SizeSource kSizes", sources),
    ]


def _parameter(buffer: Buffer, kernel: Kernel) -> str:
    dtype = np.dtype(buffer.dtype)
    fields = (
        cpp.quote(buffer.name),
        cpp.quote(str(spec_of(buffer))),
        np_dtype_to_tensor_dtype(dtype),
        dtype.itemsize,
        len(buffer.shape),
        int(buffer in tree.buffers_in(tree.targets(kernel.body))),
        int(analysis.is_overwritten(buffer, kernel.body)),
    )
    return f"{{{', '.join(map(str, fields))}}},"
