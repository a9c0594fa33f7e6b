"""Runs a model over every node, a layer at a time.

A layer is finished for all nodes before the next begins, so each node is computed once a layer and
a batch needs only one hop. A layer's rows go to a temporary file, which the next layer maps.
"""

from __future__ import annotations

import contextlib
import math
import os
import tempfile
import warnings
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import torch
from tqdm import tqdm

from aethergraph import _arrays
from aethergraph._arrays import Ids
from aethergraph._frame_writes import is_frame
from aethergraph._native import Kind
from aethergraph.errors import Error, InvalidArgumentError
from aethergraph.graph import Graph, Path
from aethergraph.live import LiveGraph, Snapshot
from aethergraph.pytorch._inputs import undeleted_nodes
from aethergraph.pytorch._layers import Hop, Step, steps_of
from aethergraph.pytorch.neighbor_loader import HeteroNeighborLoader
from aethergraph.view import GraphView

Rows: TypeAlias = dict[str, torch.Tensor]

# A step is tried on this many nodes, alone and then beside this many of their neighbors.
_TRIED_NODES, _TRIED_NEIGHBORS = 8, 64


def infer(
    graph: GraphView,
    layers: Any,
    attribute: str = "x",
    out: str | None = "embedding",
    *,
    edge_attribute: str | None = None,
    node_type: str | None = None,
    edges_per_batch: int = 16384,
    directory: Path | None = None,
    progress: bool = True,
) -> Any:
    """Computes what the model would give on one snapshot of the whole graph, and stores it.

    Deleted nodes get rows of zeros, and so do those that are added meanwhile.

    Args:
        layers: A `BasicGNN` such as `GraphSAGE`, or a list of what takes `(x, edge_index)`, with
            functions of `x` alone between them. With several types, layers take and give dicts.
        attribute: The node attribute that is the first layer's `x`.
        out: The attribute to replace or add, or None to leave the graph as it is.
        edge_attribute: An attribute of edges to give each layer as its third argument.
        node_type: The only type for which to run the last layer and store the result.
        edges_per_batch: Bounds a batch's edges and nodes together, but no node's edges are split.
        directory: Where the temporary files go, by default `$TMPDIR`.
        progress: Whether to show a progress bar when standard error is a terminal.

    Returns:
        The rows, as a tensor that maps a temporary file. With several types and no `node_type`,
        a dict of them. If they cannot be stored, the error has them as its attribute `rows`.
    """
    if not isinstance(graph, GraphView):
        raise InvalidArgumentError(
            f"infer needs a graph, not a {type(graph).__name__}: see Graph.from_pyg"
        )
    if out is not None and not isinstance(graph, Graph | LiveGraph):
        raise InvalidArgumentError(
            f"a snapshot cannot take the attribute {out!r}: pass out=None, and use the result"
        )
    steps = steps_of(layers)
    budget = _arrays.count(edges_per_batch, "edges_per_batch", 1)
    with Snapshot(graph._source.pin()) as snapshot, _evaluating(steps):
        typed = graph._is_heterogeneous(snapshot.schema)
        for number, step in enumerate(steps, 1):
            step.check(number, typed)
        only = None if node_type is None else snapshot.schema.find(Kind.NODE, node_type).name
        sweeps = _Sweeps(snapshot, typed, attribute, edge_attribute, budget)
        rows = sweeps.run(steps, only, directory, progress)
    result = rows if typed and only is None else next(iter(rows.values()))
    if out is not None:
        try:
            _store(graph, out, rows)
        except Error as error:  # The rows may have taken hours.
            vars(error)["rows"] = result
            error.add_note("infer could not store its result, which is this error's `rows`")
            raise
    return result


class _Sweeps:
    """Passes over all the nodes of a snapshot, in the order of their ids."""

    def __init__(
        self,
        snapshot: Snapshot,
        typed: bool,
        attribute: str,
        edge_attribute: str | None,
        budget: int,
    ) -> None:
        self._snapshot, self._typed = snapshot, typed
        self._attribute, self._edge_attribute = attribute, edge_attribute
        schema = snapshot.schema
        for name, kind in (attribute, Kind.NODE), (edge_attribute, Kind.EDGE):
            if name is None:
                continue
            held = [info.attributes[name] for info in schema.holders(name) if info.kind == kind]
            if not held:
                raise InvalidArgumentError(f"no {kind.name.lower()} has the attribute {name!r}")
            if any(rows.ragged for rows in held):
                raise InvalidArgumentError(f"a layer takes numbers, but {name!r} has text or lists")
        self._counts = {name: info.count for name, info in schema.node_types.items()}
        self._batches: dict[str, list[Ids]] = {}
        self._tried: dict[str, Ids] = {}
        for name in self._counts:
            self._plan(name, budget)
        # The rows of the last step. Before the first has run, batches bring `attribute`.
        self._rows: Rows | None = None

    def _plan(self, node_type: str, budget: int) -> None:
        snapshot, count = self._snapshot, self._counts[node_type]
        degrees = np.zeros(count, np.int64)
        for triple in snapshot.edge_types:
            if triple[2] == node_type:
                degrees += snapshot.degrees(None, "in", triple)
        nodes = undeleted_nodes(snapshot, node_type, count)
        # A type without nodes gets one empty batch, from which the next layer learns its width.
        numbers = np.cumsum(degrees[nodes] + 1) // budget
        self._batches[node_type] = np.split(nodes, np.flatnonzero(np.diff(numbers)) + 1)
        linked = np.flatnonzero(degrees) if degrees.any() else nodes
        self._tried[node_type] = linked[:: len(linked) // (2 * _TRIED_NODES) + 1]

    def run(
        self, steps: list[Step], only: str | None, directory: Path | None, progress: bool
    ) -> Rows:
        every = list(self._batches)
        types = [every] * (len(steps) - 1) + [[name for name in every if only in (None, name)]]
        total = sum(len(b) for names in types for name in names for b in self._batches[name])
        disable = None if progress else True  # With None, tqdm draws only on a terminal.
        with tqdm(total=total, unit="node", unit_scale=True, disable=disable) as bar:
            for number, (step, names) in enumerate(zip(steps, types, strict=True), 1):
                bar.set_description(f"layer {number} of {len(steps)}")
                made = {name: self._sweep(step, number, name, directory, bar) for name in names}
                self._rows = {name: rows for name, rows in made.items() if rows is not None}
                if not self._rows:
                    nodes = "any node" if only is None else f"any node of type {only!r}"
                    raise InvalidArgumentError(f"layer {number} gave no rows for {nodes}")
        return self._rows or {}

    def _sweep(
        self, step: Step, number: int, node_type: str, directory: Path | None, bar: Any
    ) -> torch.Tensor | None:
        count, batches = self._counts[node_type], self._batches[node_type]
        if step.needs_degrees and not self._typed:
            step.learn_degrees(self._hops(step, node_type, batches, with_x=False), count)
        self._check_reach(step, number, node_type)
        with tempfile.TemporaryFile(dir=directory) as file:
            for nodes, hop in zip(batches, self._hops(step, node_type, batches), strict=True):
                if (rows := step(hop, self._typed)) is None:
                    bar.update(sum(map(len, batches)))
                    return None
                _write(file, nodes, rows)
                bar.update(len(nodes))
            assert rows is not None
            shape = count, *rows.shape[1:]
            if not math.prod(shape):  # An empty file cannot be mapped.
                return torch.zeros(shape, dtype=rows.dtype, device="cpu")
            file.truncate(math.prod(shape) * rows.itemsize)
            # The mapping outlives the file's descriptor.
            mapped = torch.from_numpy(np.memmap(file, np.uint8, "r+"))
        return mapped.view(rows.dtype).view(shape)

    def _check_reach(self, step: Step, number: int, node_type: str) -> None:
        """Refuses a step whose rows change with the rest of the batch, as they would be wrong."""
        candidates = self._tried[node_type]
        few = candidates[: (len(candidates) + 1) // 2]
        (alone,) = self._hops(step, node_type, [few])
        neighbors = alone.n_id[node_type][len(few) :][:_TRIED_NEIGHBORS].numpy()
        others = np.union1d(neighbors, candidates[len(few) :])
        (among_others,) = self._hops(step, node_type, [np.concatenate([few, others])])
        first, second = step(alone, self._typed), step(among_others, self._typed)
        if first is None or second is None or not first.is_floating_point():
            return
        tolerance = max(2e-3, 4 * torch.finfo(first.dtype).eps)
        if torch.dist(first.double(), second[: len(few)].double()) > tolerance * torch.dist(
            first.double(), first.new_zeros((), dtype=torch.float64)
        ):
            raise InvalidArgumentError(
                f"layer {number} depends on more than a node's in-edges and their sources' rows: "
                "it takes several hops, uses its neighbors' degrees, normalizes over the batch or "
                "has dropout on. Give each convolution, and a GCNConv above all, as an item of its "
                "own in layers"
            )

    def _hops(
        self, step: Step, node_type: str, batches: list[Ids], with_x: bool = True
    ) -> Iterator[Hop]:
        attribute = self._attribute if with_x and self._rows is None else None
        edge_attribute = self._edge_attribute if step.takes_edge_values else None
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "no edge type ends at")
            loader = HeteroNeighborLoader(
                self._snapshot,
                [0 if step.layer is None else -1],
                node_type,
                batch_sampler=batches,
                attrs=[name for name in (attribute, edge_attribute) if name is not None],
                num_threads=1,
                seed=0,
            )
        like = step.parameter()
        for batch in loader:
            n_id, x = batch.collect("n_id"), {}
            if attribute is not None:
                x = {name: s[attribute] for name, s in batch.node_items() if attribute in s}
            elif with_x and self._rows:
                x = {name: rows.index_select(0, n_id[name]) for name, rows in self._rows.items()}
            edges = batch.edge_items()
            yield Hop(
                node_type,
                batch[node_type].batch_size,
                n_id,
                {name: _moved(rows, like) for name, rows in x.items()},
                {name: _moved(s.edge_index, like) for name, s in edges},
                {name: _moved(s[edge_attribute], like) for name, s in edges if edge_attribute in s},
            )


def _moved(values: Any, like: torch.Tensor | None) -> Any:
    if like is None:
        return values
    if is_frame(values):
        return values.to(like.device)
    return values.to(like.device, like.dtype if values.is_floating_point() else None)


def _write(file: Any, nodes: Ids, rows: torch.Tensor) -> None:
    """Writes the nodes' rows. Through a mapping, a full disk would be SIGBUS and not an error."""
    if not rows.numel():
        return
    data = rows.cpu().reshape(len(nodes), -1).contiguous().view(torch.uint8).numpy()
    # Deleted nodes are holes in the file, which read as zeros.
    starts = np.flatnonzero(np.diff(nodes, prepend=-2) != 1)
    for first, run in zip(nodes[starts], np.split(data, starts[1:]), strict=True):
        file.seek(int(first) * data.shape[1], os.SEEK_SET)
        file.write(run)


@contextlib.contextmanager
def _evaluating(steps: list[Step]) -> Iterator[None]:
    """Turns off gradients and training mode, and afterwards gives each module its mode back."""
    modes = {m: m.training for step in steps for top in step.modules() for m in top.modules()}
    try:
        for module in modes:
            module.training = False
        with torch.no_grad():
            yield
    finally:
        for module, training in modes.items():
            module.training = training


def _store(graph: GraphView, name: str, rows: Rows) -> None:
    if isinstance(graph, LiveGraph):
        with graph.transaction() as writes:
            for node_type, values in rows.items():
                writes.replace_attribute(name, values, pad=True, node_type=node_type)
    elif isinstance(graph, Graph):
        for node_type, values in rows.items():
            graph.set_features(name, values, node_type=node_type)
