"""Place a graph's nodes and edges with Graphviz, which sees numbers and never a name."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pygraphviz

from pycausal_iv.inference.sample import Array

POINTS = 72  # in an inch
LAYERED_NODES = 30
LAYERED_EDGES = 60
SPRUNG_NODES = 400
ROUTED_EDGES = 400  # that bend round other nodes


@dataclass(frozen=True)
class Placed:
    """In points, from a corner at the origin."""

    size: Array
    centres: Array
    paths: Sequence[
        Array
    ]  # each edge's Bezier control points, from its source's rim to its target's


def place(sizes: Array, edges: Sequence[tuple[int, int]]) -> Placed:
    """A small graph is layered, with causes above effects. A large one is laid out by springs."""
    layered = len(sizes) <= LAYERED_NODES and len(edges) <= LAYERED_EDGES
    graph = pygraphviz.AGraph(directed=True, strict=False)
    graph.graph_attr.update(
        nodesep=0.25, ranksep=0.45, overlap="vpsc", sep="+10", esep="+3", pack=12
    )
    graph.graph_attr["splines"] = "true" if len(edges) <= ROUTED_EDGES else "false"
    graph.node_attr.update(label="", fixedsize=True)
    graph.edge_attr.update(dir="none", len=1.3)
    for node, (width, height) in enumerate(sizes / POINTS):
        graph.add_node(node, width=width, height=height)
    graph.add_edges_from(edges)
    graph.layout("dot" if layered else "neato" if len(sizes) <= SPRUNG_NODES else "sfdp")
    corner, far = np.reshape(_numbers(graph.graph_attr["bb"]), (2, 2))
    centres = np.vstack([_numbers(graph.get_node(i).attr["pos"]) for i in range(len(sizes))])
    paths = [_numbers(graph.get_edge(*edge).attr["pos"]) - corner for edge in edges]
    return Placed(far - corner, centres - corner, paths)


def _numbers(text: str) -> Array:
    return np.array(text.replace(",", " ").split(), float).reshape(-1, 2)
