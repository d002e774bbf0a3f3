"""Finds the first node at which two runtimes part."""

import bisect
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import onnx

from ortolan.cli import model_file
from ortolan.cli.results import Results, difference

# Runs a model file, and returns its outputs by name.
Runner = Callable[[Path], Results]


def _lend_external_data(model: onnx.ModelProto, source: Path, folder: Path) -> None:
    """Lets a copy of the model in `folder` find the external data of the one at `source`."""
    nodes = list(
        model_file.all_nodes([*model.graph.node, *(n for f in model.functions for n in f.node)])
    )
    attributes = [attribute for node in nodes for attribute in node.attribute]
    tensors = [*model.graph.initializer, *(t for a in attributes for t in (a.t, *a.g.initializer))]
    entries = [
        entry for tensor in tensors for entry in tensor.external_data if entry.key == "location"
    ]
    copies: dict[str, str] = {}
    for entry in entries:
        if entry.value not in copies:
            copies[entry.value] = f"{len(copies)}.data"
            # Both runtimes refuse a link that leads out of the folder.
            shutil.copyfile(source.parent / entry.value, folder / copies[entry.value])
        entry.value = copies[entry.value]


class _Probe:
    """Copies of a model in which the values of some nodes are outputs too."""

    def __init__(self, source: Path, folder: Path) -> None:
        self._model = model_file.read(source)
        self._path = folder / "probe.onnx"
        _lend_external_data(self._model, source, folder)
        self.nodes = [node for node in self._model.graph.node if node.op_type != "Constant"]
        self.outputs = [value.name for value in self._model.graph.output]

    def exposing(self, nodes: Sequence[onnx.NodeProto]) -> Path:
        outputs = self._model.graph.output
        del outputs[len(self.outputs) :]
        names = (name for node in nodes for name in node.output)
        outputs.extend(
            onnx.ValueInfoProto(name=name) for name in names if name and name not in self.outputs
        )
        self._path.write_bytes(self._model.SerializeToString())
        return self._path


def first_divergence(
    model: Path, ours: Runner, theirs: Runner, tolerance: float
) -> dict[str, Any] | None:
    """Describes the first node of the main graph whose inputs agree and whose outputs do not.

    Returns None if no node is to blame: `theirs` may be the one whose fusions change the result.
    """
    with tempfile.TemporaryDirectory() as folder:
        probe = _Probe(model, Path(folder))
        path = probe.exposing(probe.nodes)
        expected = theirs(path)

        def parting(results: Results) -> set[str]:
            return {
                name
                for name, value in results.items()
                if not difference(value, expected[name]).within(tolerance)
            }

        def blame(node: onnx.NodeProto, results: Results, fused: bool) -> dict[str, Any]:
            differences = {
                name: difference(results[name], expected[name]) for name in node.output if name
            }
            name = min(differences, key=lambda name: differences[name].within(tolerance))
            return {
                "node": node.name,
                "op_type": node.op_type,
                "output": name,
                "only_when_fused": fused,
            } | differences[name].describe()

        results = ours(path)
        wrong = parting(results)
        if wrong.intersection(probe.outputs):
            for node in probe.nodes:
                if wrong.intersection(node.output) and not wrong.intersection(node.input):
                    return blame(node, results, fused=False)
            return None

        # Making every value an output has undone the fusion at fault. Find the fewest leading
        # nodes that, left free to fuse, bring the fault back.
        def run_fusing(count: int) -> Results:
            return ours(probe.exposing(probe.nodes[count:]))

        counts = range(len(probe.nodes))
        last = bisect.bisect_left(
            counts, True, key=lambda n: not parting(run_fusing(n)).isdisjoint(probe.outputs)
        )
        return blame(probe.nodes[last], run_fusing(last), fused=True) if last in counts else None
