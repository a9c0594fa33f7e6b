"""The base of Cluster-GCN's and GraphSAINT's loaders, whose batches have no seed nodes."""

from __future__ import annotations

import abc
import dataclasses
import inspect
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch

from aethergraph._arrays import Ids
from aethergraph.config import NO_IDS, SamplingConfig
from aethergraph.errors import InvalidArgumentError
from aethergraph.live import Snapshot
from aethergraph.pytorch import _stand_ins
from aethergraph.pytorch._arguments import options_for_rebuilding
from aethergraph.pytorch._induce import NodeSet, induced_edges
from aethergraph.pytorch._sample import Sample, ids_key
from aethergraph.pytorch._schedule import Plan
from aethergraph.pytorch._target import Target
from aethergraph.pytorch._tasks import NodeTask
from aethergraph.pytorch.neighbor_loader import NeighborLoader

# These choose seeds or neighbors, and a set of nodes leaves no choice of either.
_WITHOUT_MEANING = {
    "partitions",
    *inspect.signature(NeighborLoader.__init__).parameters,
    *(field.name for field in dataclasses.fields(SamplingConfig)),
} - {"attrs", "filter_per_worker", "is_sorted", "raw", "seed", "transform"}

# A plan lists nodes as one integer each: the position of the node's type, above this many bits of
# its id. With one node type, that is just the id.
_ID_BITS = 32


class NodeSetLoader(NeighborLoader):
    """Each input stands for a set of nodes. A batch has those nodes and all edges among them.

    With one node type, the nodes are the seeds of a native loader. With several, each batch is put
    together on the calling thread.
    """

    def __init__(self, data: Any, options: dict[str, Any]) -> None:
        options = options_for_rebuilding(self, options)
        for name in sorted(_WITHOUT_MEANING & options.keys()):
            if options.pop(name) is not None:
                raise InvalidArgumentError(f"{name} has no effect on a {type(self).__name__}")
        super().__init__(data, [], subgraph_type="induced", **options)
        options_for_rebuilding(self, options)  # With those that the base class has taken by name.

    @abc.abstractmethod
    def _count_sets(self) -> int: ...

    @abc.abstractmethod
    def _members(self, batches: list[Ids], seed: int, epoch: int) -> Iterable[NodeSet]:
        """The nodes that each batch of inputs stands for, of every type in `_counts`."""

    @property
    def _has_own_hooks(self) -> bool:
        return False

    def _make_task(self, target: Target) -> NodeTask:
        schema = target.schema
        if len(schema.node_types) > 1 and self.feature_source is not None:
            raise InvalidArgumentError(
                f"a {type(self).__name__} takes a feature_source only for a graph of one node type"
            )
        # Seeds of a type at which no edge ends would get a warning.
        self._node_type = [*(dst for _, _, dst in schema.edge_types), *schema.node_types][0]
        counts = self._present_counts(target)
        task = super()._make_task(target)
        self._counts = counts
        return task

    @staticmethod
    def _present_counts(target: Target) -> dict[str, int]:
        types = target.graph.schema.types
        return {name: types[name].count for name in target.schema.node_types}

    def _prepare(self) -> None:
        super()._prepare()
        sets = range(self._count_sets())
        samplers = _stand_ins.samplers_of(self._schedule, sets, self.generator)
        self.__dict__.update(samplers, dataset=sets)

    def _inputs_have_changed(self) -> bool:
        return self._present_counts(self._target) != self._counts

    def _select_inputs(self) -> None:
        return None

    def _draw_plan(self, seed: int, epoch: int) -> Plan:
        """The schedule draws batches of inputs, which are then replaced with their nodes."""
        plan = self._schedule.draw(self._count_sets(), NO_IDS, self._seed_of_order(seed), epoch)
        inputs = plan.order if plan.order.size else np.arange(self._count_sets())
        members = self._members(np.split(inputs, plan.ends)[:-1], seed, epoch)
        return plan_of(members, plan.first_index)

    def _batches(self, seed: int, epoch: int, plan: Plan) -> Iterator[Any]:
        target, task, names = self._target, self._task, list(self._counts)
        if len(names) == 1:
            return super()._batches(seed, epoch, plan)

        def make(bounds: tuple[int, int]) -> Any:
            nodes = unpack(plan.order[slice(*bounds)], names)
            return self._assemble(target, task, _subgraph(target, nodes))

        return self._delivered(map(make, itertools.pairwise([0, *plan.ends])))

    def _transformed_batch(self, batch: Any) -> Any:
        seeds = batch[self._task.node_type] if self._target.heterogeneous else batch
        del seeds["input_id"], seeds["batch_size"]
        return super()._transformed_batch(batch)


def pack(nodes: NodeSet) -> Ids:
    return np.concatenate([ids | number << _ID_BITS for number, ids in enumerate(nodes.values())])


def unpack(packed: Ids, node_types: Iterable[str]) -> NodeSet:
    numbers, ids = np.divmod(packed, 1 << _ID_BITS)
    return {name: ids[numbers == number] for number, name in enumerate(node_types)}


def plan_of(batches: Iterable[NodeSet], first_index: int = 0) -> Plan:
    packed = [pack(nodes) for nodes in batches]
    ends = np.cumsum([*map(len, packed)], dtype=np.int64)
    return Plan(np.concatenate([NO_IDS, *packed]), ends, first_index)


def _subgraph(target: Target, nodes: NodeSet) -> Sample:
    """The subgraph among the nodes, with edges and attributes that are all of one epoch."""
    sample = Sample({name: {"n_id": torch.from_numpy(ids)} for name, ids in nodes.items()})
    with Snapshot(target.graph._source.pin()) as snapshot:
        for triple, arrays in induced_edges(snapshot, nodes, target.schema.edge_types).items():
            edge_index, e_id = map(torch.from_numpy, arrays)
            sample.own[triple] = {"edge_index": edge_index, "e_id": e_id}
        schema = snapshot.schema
        for name, own in sample.own.items():
            ids = own[ids_key(name)]
            sample.attributes[name] = target._gather(snapshot._source, schema.types[name], ids)
    sample.epoch, sample.metadata = schema.epoch, (NO_IDS, None)
    return sample
