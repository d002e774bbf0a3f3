"""Reads a kernel's parameters, and the symbolic sizes in their shapes."""

from typing import Any

from ortolan.script._kernel import tree
from ortolan.script._kernel import typing_rules as rules
from ortolan.script._kernel.tree import INDEX, Buffer, Const, Expr, Op, Var
from ortolan.script._kernel.words import ScalarType, Word
from ortolan.script._source import Source
from ortolan.script._spec import TensorSpec, combine_sizes, fold_size


class Handle:
    """A parameter that T.match_buffer gives its type."""

    def __init__(self, name: str) -> None:
        self.name = name


def size_text(size: Expr) -> int | str:
    """The dimension of a parameter, as TensorSpec spells it."""
    match size:
        case Const(value):
            return int(value)
        case Var(name):
            return name
        case Op("cast", (operand,)):
            return size_text(operand)
        case Op("+" | "-" | "*" | "//" | "%" | "min" | "max" as name, (left, right)):
            if not tree.needs_check(size):
                return combine_sizes(name, size_text(left), size_text(right))
    raise TypeError("a parameter's shape may use only +, -, *, min, max, and // or % by a constant")


def spec_of(buffer: Buffer) -> TensorSpec:
    return TensorSpec([size_text(size) for size in buffer.shape], buffer.dtype)


class Signature:
    """Collects the parameters while the kernel is read. Adds what they define to `names`."""

    def __init__(self, source: Source, names: dict[str, Any]) -> None:
        self._source = source
        self._names = names
        self._buffers: dict[str, Buffer] = {}
        self._scalars: dict[Buffer, Var] = {}
        self._sizes: dict[str, Var] = {}
        annotations = {}
        for parameter in source.parameters():
            with source.blame(parameter):
                annotations[parameter] = source.annotation(parameter.arg)
        # Scalars come first, because shapes may name them.
        for parameter in sorted(annotations, key=lambda p: isinstance(annotations[p], TensorSpec)):
            with source.blame(parameter):
                names[parameter.arg] = self._declare(parameter.arg, annotations[parameter])

    def _declare(self, name: str, annotation: Any) -> Any:
        if annotation == Word("handle"):
            return Handle(name)
        if isinstance(annotation, TensorSpec):
            return self.match(Handle(name), name, annotation.shape, annotation.dtype)
        dtype = {int: INDEX, float: "float64", bool: "bool"}.get(annotation)
        if isinstance(annotation, ScalarType):
            dtype = annotation.name
        if dtype is None:
            raise TypeError(f'annotate "{name}" as T.handle, T.Buffer or a type such as T.float32')
        buffer = self._buffers[name] = Buffer(name, dtype, ())
        variable = self._scalars[buffer] = Var(name, rules.computed_type(dtype))
        if dtype in ("int32", INDEX):
            self._sizes[name] = variable
        return variable

    def size(self, name: str) -> Var:
        """The symbolic size of this name. The body sees it, unless it has a local of that name."""
        size = self._sizes.setdefault(name, Var(name, INDEX))
        if name not in self._source.local_names:
            self._names[name] = size
        return size

    def shape(self, shape: Any) -> tuple[Expr, ...]:
        dims = shape if isinstance(shape, tuple | list) else (shape,)
        if len(dims) > tree.MAX_RANK:
            raise ValueError(f"a buffer has at most {tree.MAX_RANK} dimensions")
        if None in dims:
            raise TypeError("each dimension of a buffer needs a size or a name")

        def leaf(value: str | int) -> Expr:
            return rules.as_index(self.size(value) if isinstance(value, str) else value)

        return tuple(
            rules.as_index(fold_size(dim, leaf, rules.binary) if isinstance(dim, str) else dim)
            for dim in dims
        )

    def match(self, handle: Any, name: str, shape: Any, dtype: Any = "float32") -> Buffer:
        if not isinstance(handle, Handle) or handle.name in self._buffers:
            raise TypeError("T.match_buffer takes each T.handle parameter, once")
        buffer = Buffer(name, rules.stored_type(dtype), self.shape(shape))
        for part in tree.subexpressions(*buffer.shape):
            if isinstance(part, Var) and part not in self._sizes.values():
                raise TypeError(f'"{part.name}" is not a symbolic size or an integer parameter')
        spec_of(buffer)
        self._buffers[handle.name] = buffer
        return buffer

    def finish(self, body: tree.Block) -> tree.Kernel:
        parameters = []
        for parameter in self._source.parameters():
            if parameter.arg not in self._buffers:
                raise self._source.error(parameter, f'"{parameter.arg}" has no T.match_buffer')
            parameters.append(self._buffers[parameter.arg])
        if max(len(parameters), len(self._sizes)) > tree.MAX_PARAMETERS:
            raise ValueError(f"a kernel has at most {tree.MAX_PARAMETERS} parameters and sizes")

        written = tree.buffers_in(tree.targets(body))
        in_shapes = {e for p in parameters for e in tree.subexpressions(*p.shape)}
        sources: dict[Var, tuple[int, int]] = {}
        for buffer, variable in self._scalars.items():
            if variable in in_shapes:
                sources[variable] = (parameters.index(buffer), -1)
        for buffer in sorted(parameters, key=written.__contains__):
            for axis, size in enumerate(buffer.shape):
                if isinstance(size, Var):
                    sources.setdefault(size, (parameters.index(buffer), axis))

        used = in_shapes.union(part for part in tree.reads(body) if isinstance(part, Var))
        for size in self._sizes.values():
            if size in used and size not in sources and size not in self._scalars.values():
                raise ValueError(f'size "{size.name}" is not by itself a dimension of a parameter')
        return tree.Kernel(self._source.tree.name, parameters, self._scalars, sources, body)
