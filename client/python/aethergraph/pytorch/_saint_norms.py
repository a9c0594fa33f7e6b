"""GraphSAINT's normalization.

Walks favor well-connected nodes. To correct for that, the loader first counts how often each node
and each edge is in a batch, and then weighs them by the inverse.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

from aethergraph._arrays import Ids
from aethergraph.config import NO_IDS
from aethergraph.pytorch._induce import NodeSet, find
from aethergraph.pytorch._sample import Sample
from aethergraph.schema import EdgeType, Schema

Floats: TypeAlias = NDArray[np.float64]

# As in PyG: the count of a node that was never drawn, which is also the weight of an edge from it,
# and the largest weight of an edge.
_NEVER_DRAWN, _LARGEST_EDGE_NORM = 0.1, 1e4


class Norms:
    """Counts batches, and then gives other batches `node_norm` and `edge_norm` by PyG's formulas.

    Those formulas give huge weights to what was never counted, since it must be rare. That does not
    hold for what was added later. So once the graph has changed, whatever was never counted gets
    the mean weight of its type in the counted batches.
    """

    def __init__(self, schema: Schema, num_nodes: int) -> None:
        self._epoch: int | None = schema.epoch
        self._num_nodes, self._batches = max(num_nodes, 1), 0
        self._counts: dict[Any, _Counts] = defaultdict(_Counts)
        self._means: dict[Any, float] = {}

    def count(self, nodes: NodeSet, edge_indexes: dict[EdgeType, Ids]) -> None:
        self._batches += 1
        for name, ids in nodes.items():
            self._counts[name].add(ids)
        for triple, edge_index in edge_indexes.items():
            self._counts[triple].add(np.unique(_pairs(nodes, triple, edge_index)))

    def note_change(self) -> None:
        """For a change that epochs do not show, as when a `Data` has been copied anew."""
        self._epoch = None

    def add_to(self, sample: Sample) -> None:
        nodes = {name: own["n_id"].numpy() for name, own in sample.own.items() if "n_id" in own}
        for name, own in sample.own.items():
            if name in nodes:
                field, keys = "node_norm", nodes[name]
            else:
                field, keys = "edge_norm", _pairs(nodes, name, own["edge_index"].numpy())
            counts = self._counts[name].of(keys)
            norms = self._norms(name, keys, counts)
            if sample.epoch != self._epoch:
                norms[counts == 0] = self._mean(name)
            sample.attributes[name][field] = torch.from_numpy(norms).float()

    def _norms(self, name: Any, keys: Ids, counts: Floats) -> Floats:
        if isinstance(name, str):
            return np.asarray(self._batches / self._num_nodes / np.maximum(counts, _NEVER_DRAWN))
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = self._counts[name[0]].of(keys >> 32 & 0xFFFFFFFF) / counts
        return np.where(np.isnan(ratios), _NEVER_DRAWN, ratios.clip(max=_LARGEST_EDGE_NORM))

    def _mean(self, name: Any) -> float:
        if name not in self._means:
            keys, counts = self._counts[name].totals()
            if keys.size:
                self._means[name] = float(self._norms(name, keys, counts) @ counts / counts.sum())
            else:  # It weighs as if it had been in every batch.
                self._means[name] = 1 / self._num_nodes if isinstance(name, str) else 1
        return self._means[name]


def _pairs(nodes: NodeSet, triple: EdgeType, edge_index: Ids) -> Ids:
    """Names edges by their ends, since those of a live graph may have no ids."""
    sources = nodes[triple[0]][edge_index[0]].astype(np.int64)  # For a device they have 32 bits.
    return np.asarray(sources << 32 | nodes[triple[2]][edge_index[1]])


class _Counts:
    """How often each of some integers has been seen."""

    def __init__(self) -> None:
        self._keys: Ids = NO_IDS
        self._counts: Floats = np.empty(0)
        self._pending: list[Ids] = []
        self._num_pending = 0

    def add(self, distinct: Ids) -> None:
        self._pending.append(distinct)
        self._num_pending += len(distinct)
        if self._num_pending > len(self._keys):
            self._merge()

    def of(self, keys: Ids) -> Floats:
        seen, counts = self.totals()
        places, result = find(seen, keys), np.zeros(len(keys))
        result[places >= 0] = counts[places[places >= 0]]
        return result

    def totals(self) -> tuple[Ids, Floats]:
        """The integers in order, and their counts."""
        if self._pending:
            self._merge()
        return self._keys, self._counts

    def _merge(self) -> None:
        keys = np.concatenate([self._keys, *self._pending])
        counts = np.concatenate([self._counts, np.ones(self._num_pending)])
        distinct, places = np.unique(keys, return_inverse=True)
        self._keys = distinct
        self._counts = np.bincount(places, counts).astype(np.float64)
        self._pending, self._num_pending = [], 0
