"""Plain descriptions of a session and its runs."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class NodeArg:
    """An input or an output of a model."""

    name: str
    type: str
    """Such as "tensor(float)" or "seq(map(int64,tensor(float)))"."""
    shape: list[int | str | None]
    """A size, a symbol or None for each dimension. Empty too if the rank is not declared."""


@dataclass(frozen=True)
class ModelMetadata:
    """What a model's file says about it."""

    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


class Placement(NamedTuple):
    """Which backend runs a node of the optimised graph."""

    node: str
    op_type: str
    backend: str
    """Empty for a node that needs no kernel, such as Reshape."""
    fallback_reason: str
    """Why the backends before it refused."""


class StepTiming(NamedTuple):
    """One execution of one node."""

    node: str
    op_type: str
    backend: str
    start_ns: int
    duration_ns: int
    flops: float
    """Zero where the kernel does not count them."""
    depth: int
    """0 in the main graph. A node's duration includes its subgraphs' steps."""


@dataclass(frozen=True)
class OrtEpAssignedNode:
    name: str
    op_type: str
    domain: str = ""


@dataclass(frozen=True)
class OrtEpAssignedSubgraph:
    ep_name: str
    nodes: list[OrtEpAssignedNode]

    def get_nodes(self) -> list[OrtEpAssignedNode]:
        return self.nodes
