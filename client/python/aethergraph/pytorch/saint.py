"""GraphSAINT (Zeng et al., ICLR 2020): a batch is the subgraph that some random walks visit.

On a graph with types, it is as if the types were merged: a walk starts at any node, and steps along
any of a node's out-edges.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch_geometric.loader

from aethergraph import _arrays
from aethergraph._arrays import Ids
from aethergraph.config import NO_IDS
from aethergraph.errors import OutOfRangeError
from aethergraph.graph import Path
from aethergraph.pytorch._induce import NodeSet, induced_edges
from aethergraph.pytorch._inputs import undeleted_nodes
from aethergraph.pytorch._node_sets import NodeSetLoader, pack, unpack
from aethergraph.pytorch._saint_norms import Norms
from aethergraph.pytorch._sample import Sample
from aethergraph.pytorch._target import Target
from aethergraph.pytorch._tasks import Task


class GraphSAINTRandomWalkSampler(
    NodeSetLoader,
    torch_geometric.loader.GraphSAINTRandomWalkSampler,  # type: ignore[misc]
):
    """Yields `num_steps` subgraphs a pass, each of the nodes on `batch_size` random walks.

    It takes the arguments of PyG's class of this name, and the keyword arguments of `Loader`. The
    steps are its inputs, which ranks share.

    Args:
        data: Any graph, snapshot or connection, or a `Data` or `HeteroData`.
        sample_coverage: If positive, batches have `node_norm` and `edge_norm`, from counting
            batches that have this many times the graph's nodes in all.
        save_dir: Changes nothing: the counts are always made anew.
    """

    def __init__(
        self,
        data: Any,
        batch_size: int,
        walk_length: int,
        num_steps: int = 1,
        sample_coverage: int = 0,
        save_dir: Path | None = None,
        log: bool = True,
        **options: Any,
    ) -> None:
        self._roots = _arrays.count(batch_size, "batch_size", 1)
        self.walk_length = _arrays.count(walk_length, "walk_length")
        self.num_steps = _arrays.count(num_steps, "num_steps")
        self.sample_coverage = _arrays.count(sample_coverage, "sample_coverage")
        self.save_dir, self.log = save_dir, log
        super().__init__(data, options)
        # Lightning rebuilds a loader from its attributes, so this must be the class's own argument.
        self.__dict__["batch_size"] = batch_size
        self._norms = self._count_norms() if self.sample_coverage else None

    def collate_fn(self, index: Any) -> Any:
        raise NotImplementedError("GraphSAINT's batches come only from iterating over the loader")

    __call__ = collate_fn

    def _refresh(self) -> None:
        if self._norms is not None and not self._opened_for.matches(self.data):
            self._norms.note_change()
        super()._refresh()

    def _count_sets(self) -> int:
        return self.num_steps

    def _members(self, batches: list[Ids], seed: int, epoch: int) -> Iterator[NodeSet]:
        roots = self._possible_roots()
        for steps in batches:
            if (outside := steps[(steps < 0) | (steps >= self.num_steps)]).size:
                raise OutOfRangeError(f"there is no step {outside[0]} among {self.num_steps}")
            yield self._visited(roots, len(steps), [seed, epoch, *steps])

    def _possible_roots(self) -> Ids:
        """All the nodes that have not been deleted, packed."""
        graph, counts = self._target.graph, self._counts
        return pack({name: undeleted_nodes(graph, name, counts[name]) for name in counts})

    def _visited(self, roots: Ids, steps: int, stream: list[int]) -> NodeSet:
        """The nodes on the walks of this many steps, by type and in the order of their ids."""
        random = np.random.default_rng(stream)
        starts = random.choice(roots, steps * self._roots if roots.size else 0)
        places = self._walk(unpack(starts, self._counts), random)
        visited = {}
        for name, count in self._counts.items():
            nodes = np.unique(np.concatenate([place[name] for place in places]))
            visited[name] = nodes[(nodes >= 0) & (nodes < count)]
        return visited

    def _walk(self, starts: NodeSet, random: np.random.Generator) -> list[NodeSet]:
        """Where the walks have been. It may have repeats, and -1 for dead ends."""
        triples = list(self._target.schema.edge_types)
        if len(starts) == len(triples) == 1:
            ((name, nodes),) = starts.items()
            return [{name: self._along(triples[0], nodes, self.walk_length, random).ravel()}]
        places = [starts]
        for _ in range(self.walk_length):
            places.append(self._move_on(places[-1], random))
        return places

    def _move_on(self, walkers: NodeSet, random: np.random.Generator) -> NodeSet:
        """Each walker picks an edge type in proportion to its out-edges, and then one of those."""
        reached = {name: [NO_IDS] for name in walkers}
        for name, nodes in walkers.items():
            triples = [triple for triple in self._target.schema.edge_types if triple[0] == name]
            if not triples or not nodes.size:
                continue
            sums = np.cumsum([self._target.graph.degrees(nodes, "out", t) for t in triples], axis=0)
            # At a dead end all the sums are 0, so the pick is past the last type.
            picks = (sums <= random.integers(np.maximum(sums[-1], 1))).sum(axis=0)
            for pick in np.unique(picks[picks < len(triples)]):
                ends = self._along(triples[pick], nodes[picks == pick], 1, random)[:, 1]
                reached[triples[pick][2]].append(ends[ends >= 0])
        return {name: np.concatenate(ends) for name, ends in reached.items()}

    def _along(self, triple: Any, starts: Ids, length: int, random: np.random.Generator) -> Ids:
        seed = int(random.integers(1 << 63))
        return self._target.graph.random_walks(starts, length, seed=seed, edge_type=triple)

    def _count_norms(self) -> Norms:
        graph, schema = self._target.graph, self._target.schema
        roots, seed, total = self._possible_roots(), self._draw_seed(), 0
        norms = Norms(schema, len(roots))
        if self.log:
            print("Counting how often GraphSAINT draws each node and edge", file=sys.stderr)
        for step in itertools.count():
            if total >= self.sample_coverage * len(roots):
                break
            # No pass has so large a number, so none repeats these batches.
            nodes = self._visited(roots, 1, [seed, 1 << 63, step])
            edges = induced_edges(graph, nodes, schema.edge_types)
            norms.count(nodes, {triple: edge_index for triple, (edge_index, _) in edges.items()})
            total += sum(map(len, nodes.values()))
        return norms

    def _assemble(self, target: Target, task: Task, sample: Sample) -> Any:
        if self._norms is not None:
            self._norms.add_to(sample)
        return super()._assemble(target, task, sample)
