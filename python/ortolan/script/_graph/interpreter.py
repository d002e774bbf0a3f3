"""Runs the body of a graph function on symbolic values.

Python itself evaluates the expressions. Only control flow and the declarations of sizes need more.
"""

import ast
import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from onnx import helper

from ortolan.script._graph.builder import Builder, Value, tensor_type
from ortolan.script._kernel.words import ScalarType
from ortolan.script._source import Source, names_in, unsupported
from ortolan.script._spec import Size, TensorSpec, bind_sizes

# What a block that does not return gives.
_FALLS_THROUGH = object()


def flatten(structure: Any) -> list[Any]:
    if isinstance(structure, list | tuple):
        return [leaf for item in structure for leaf in flatten(item)]
    return [structure]


def map_leaves(function: Callable[[Any], Any], structure: Any) -> Any:
    if isinstance(structure, list | tuple):
        return tuple(map_leaves(function, item) for item in structure)
    return function(structure)


def check_value(name: str, spec: TensorSpec, value: Value, sizes: dict[str, Any]) -> None:
    if spec.dtype not in (None, value.dtype):
        raise TypeError(f'"{name}" must be {spec}, but is {value.dtype}')
    bind_sizes([(name, spec, value.dims)], sizes)


class Interpreter:
    def __init__(self, builder: Builder, source: Source, siblings: Mapping[str, Any]) -> None:
        self._builder = builder
        self._source = source
        visible = {**source.scope, **siblings}
        self._names = {k: v for k, v in visible.items() if k not in source.local_names}

    def run(self, arguments: Mapping[str, Value]) -> Any:
        """Returns a Value, or nested tuples of them."""
        self._names |= {name: Size(name) for name in self._builder.sizes}
        self._names |= arguments
        tree = self._source.tree
        result = self._block(tree.body)
        with self._source.blame(tree.body[-1]):
            if result is _FALLS_THROUGH:
                raise TypeError("a graph must return its results")
            declared = self._source.annotation("return")
            if isinstance(declared, TensorSpec | tuple):
                if len(flatten(declared)) != len(flatten(result)):
                    raise TypeError(f"the results do not match the annotation {declared}")
                for spec, value in zip(flatten(declared), flatten(result)):
                    check_value("the result", spec, value, self._builder.sizes)
        return result

    def _evaluate(self, node: ast.expr) -> Any:
        return eval(compile(ast.Expression(node), self._source.filename, "eval"), self._names)

    def _execute(self, node: ast.stmt) -> None:
        exec(compile(ast.Module([node], []), self._source.filename, "exec"), self._names)

    def _block(self, nodes: Sequence[ast.stmt]) -> Any:
        for position, node in enumerate(nodes):
            with self._source.blame(node):
                result = self._statement(node, nodes[position + 1 :])
            if result is not _FALLS_THROUGH:
                return result
        return _FALLS_THROUGH

    def _statement(self, node: ast.stmt, rest: Sequence[ast.stmt]) -> Any:
        match node:
            case ast.Return(value=ast.expr() as value):
                return map_leaves(self._builder.as_value, self._evaluate(value))
            case ast.Assign(targets=[target], value=value) if self._declares_sizes(value):
                self._names |= {name: Size(name) for name in names_in(target)}
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                result = self._names[name] = self._evaluate(value)
                if isinstance(spec := self._evaluate(node.annotation), TensorSpec):
                    check_value(name, spec, result, self._builder.sizes)
            case ast.Assign() | ast.AugAssign() | ast.Expr() | ast.Pass() | ast.Assert():
                self._execute(node)
            case ast.With(items=[ast.withitem(context_expr=head, optional_vars=None)]):
                with self._evaluate(head):
                    return self._block([*node.body, *rest] if _returns(node) else node.body)
            case ast.For(target=target, iter=items, orelse=[]) if not _returns(node):
                item = ast.copy_location(ast.Name("_item", ast.Load()), target)
                for element in self._evaluate(items):
                    self._names["_item"] = element
                    self._execute(ast.copy_location(ast.Assign([target], item), node))
                    self._block(node.body)
            case ast.If(test=test, body=body, orelse=otherwise):
                condition = self._evaluate(test)
                tail = rest if _returns(node) else []
                if isinstance(condition, Value):
                    return self._if(condition, node, [*body, *tail], [*otherwise, *tail])
                return self._block([*(body if condition else otherwise), *tail])
            case _:
                raise unsupported(node, "graph")
        return _FALLS_THROUGH

    def _declares_sizes(self, node: ast.expr) -> bool:
        match node:
            case ast.Tuple(elts=[_, *_] as items):
                return all(map(self._declares_sizes, items))
            case ast.Call(func=ast.Attribute(attr="int32" | "int64") as func, args=[], keywords=[]):
                return isinstance(self._evaluate(func), ScalarType)
        return False

    def _if(self, condition: Value, node: ast.If, *branches: list[ast.stmt]) -> Any:
        builder, before = self._builder, self._names
        if condition.dtype != "bool":
            raise TypeError(f"the test of an `if` must be bool, not {condition.dtype}")
        scopes, ends, results, tokens = [], [], [], []
        for branch in branches:
            self._names = dict(before)
            with builder.subgraph() as nodes:
                results.append(self._block(branch))
                scopes.append(nodes)
                counts = [builder.emit("Size", value) for value in builder.effects]
                tokens.append(functools.reduce(operator.add, counts) if counts else None)
            ends.append(self._names)
        self._names = before

        names: list[str] = []
        if not _returns(node):
            for name in dict.fromkeys(names_in(node, ast.Store)):
                before.pop(name, None)
                a, b = (end.get(name) for end in ends)
                if isinstance(a, Value) and isinstance(b, Value) and a.dtype == b.dtype:
                    names.append(name)
            results = [tuple(end[name] for name in names) for end in ends]
        elif any(result is _FALLS_THROUGH for result in results):
            raise TypeError("a graph must return its results on every path")
        first, second = (map_leaves(lambda value: value.dtype, result) for result in results)
        if first != second:
            raise TypeError(f"one branch gives {first}, and the other {second}")
        leaves = [flatten(result) for result in results]
        # A further result that depends on the branches' effects is the effect of the whole.
        if any(token is not None for token in tokens):
            for values, token in zip(leaves, tokens):
                values.append(builder.constant(0) if token is None else token)
        merged = iter(self._emit_if(condition, scopes, leaves) if leaves[0] else ())
        outputs = map_leaves(lambda _: next(merged), results[0])
        builder.effects += merged
        if _returns(node):
            return outputs
        before.update(zip(names, outputs))
        return _FALLS_THROUGH

    def _emit_if(
        self, condition: Value, scopes: list[Any], results: list[list[Value]]
    ) -> list[Value]:
        builder = self._builder
        node = builder.node("", "If", [condition], len(results[0]))
        for label, nodes, values in zip(("then_branch", "else_branch"), scopes, results):
            names = [f"{output}.{label}" for output in node.output]
            nodes += [helper.make_node("Identity", [v.name], [n]) for v, n in zip(values, names)]
            outputs = [
                helper.make_value_info(n, tensor_type(v.dtype, None)) for v, n in zip(values, names)
            ]
            graph = helper.make_graph(nodes, f"{node.name}.{label}", [], outputs)
            node.attribute.append(helper.make_attribute(label, graph))
        merged = []
        for name, a, b in zip(node.output, *results):
            dims = None
            if a.dims is not None and b.dims is not None and len(a.dims) == len(b.dims):
                dims = [x if x == y else None for x, y in zip(a.dims, b.dims)]
            varies = condition.varies or a.varies or b.varies
            merged.append(builder.value(name, tensor_type(a.dtype, dims), varies))
        return merged


def _returns(node: ast.stmt) -> bool:
    return any(isinstance(part, ast.Return) for part in ast.walk(node))
