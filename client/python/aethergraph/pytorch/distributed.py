"""Training in several processes: each one's share of the inputs, and one snapshot for all."""

from __future__ import annotations

import dataclasses
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import torch.distributed as dist

from aethergraph import _arrays
from aethergraph._arrays import Ids
from aethergraph.connection import Connection
from aethergraph.errors import InvalidArgumentError, StateError
from aethergraph.graph import Graph
from aethergraph.live import LiveGraph, Snapshot
from aethergraph.view import GraphView

Rank: TypeAlias = int | Literal["auto"] | None


@dataclass(frozen=True)
class Share:
    """What one process takes of a pass, by the rules of torch's `DistributedSampler`."""

    rank: int = 0
    world_size: int = 1

    @classmethod
    def of(cls, rank: Rank, world_size: Rank) -> Share:
        if rank is None and world_size is None:
            return cls()
        for name, given in {"rank": rank, "world_size": world_size}.items():
            if isinstance(given, str) and given != "auto":
                raise InvalidArgumentError(f"{name} must be a number or 'auto', not {given!r}")
        if "auto" in (rank, world_size):
            _need_group("'auto'")
        elif rank is None or world_size is None:
            raise InvalidArgumentError("give both rank and world_size, or rank='auto'")
        if rank is None or isinstance(rank, str):
            rank = dist.get_rank()
        if world_size is None or isinstance(world_size, str):
            world_size = dist.get_world_size()
        share = cls(_arrays.count(rank, "rank"), _arrays.count(world_size, "world_size", 1))
        if share.rank >= share.world_size:
            raise InvalidArgumentError(f"rank must be below world_size ({world_size}), not {rank}")
        return share

    def size(self, count: int, drop_last: bool) -> int:
        whole, rest = divmod(count, self.world_size)
        return whole + bool(rest and not drop_last)

    def take(self, order: Ids, drop_last: bool, together: bool) -> Ids:
        """Every `world_size`th of `order`, or a run of it. Its start is repeated as padding."""
        size = self.size(len(order), drop_last)
        own = np.arange(size)
        places = own + self.rank * size if together else own * self.world_size + self.rank
        return order.take(places, mode="wrap")


def shared_snapshot(graph: GraphView, group: dist.ProcessGroup | None = None) -> Snapshot:
    """The same epoch of the graph on every rank. All ranks of `group` must call it.

    Of a daemon, it is the snapshot that the first rank takes. Of an embedded graph, each rank takes
    its own, and they must agree in their epoch, types and counts. If one rank fails, all do.
    """
    _need_group("shared_snapshot")
    first = dist.get_rank(group) == 0
    remote = isinstance(graph, Connection)
    held: list[Snapshot] = []

    def offer() -> bytes | None:
        if first or not remote:
            held.append(_snapshot_of(graph))
        return pickle.dumps(held[0]) if first and remote else None

    def accept() -> Any:
        if not held and offered is None:
            raise InvalidArgumentError("this rank has a daemon's graph, but rank 0 has its own")
        if not held and offered is not None:
            held.append(pickle.loads(offered))
        schema = held[0].schema
        # A static graph's epoch depends on whether a rank read it before it set its attributes.
        return (
            dataclasses.replace(schema, epoch=0) if isinstance(graph, Graph) else schema
        ).outline()

    offered = _on_all_ranks(offer, group)[0]
    # The first rank waits here too, so it cannot close its lease before the others have theirs.
    outlines = _on_all_ranks(accept, group)
    for rank, outline in enumerate(outlines):
        if outline != outlines[0]:
            raise StateError(
                f"rank {rank} has {outline}, but rank 0 has {outlines[0]}: serve a graph that "
                "changes from one daemon"
            )
    return held[0]


def _snapshot_of(graph: GraphView) -> Snapshot:
    if isinstance(graph, Snapshot):
        return graph._twin()
    if not isinstance(graph, GraphView):
        raise InvalidArgumentError(f"expected a graph or a connection, not {type(graph).__name__}")
    return graph.snapshot() if isinstance(graph, LiveGraph) else Snapshot(graph._source.pin())


def _on_all_ranks(step: Callable[[], Any], group: dist.ProcessGroup | None) -> list[Any]:
    """Each rank's result. One that fails still takes part, or the others would wait for it."""
    outcomes: list[Any] = [None] * dist.get_world_size(group)
    try:
        result = step()
    except Exception as error:
        dist.all_gather_object(outcomes, (None, repr(error)), group)
        raise
    dist.all_gather_object(outcomes, (result, None), group)
    for rank, (_, failure) in enumerate(outcomes):
        if failure is not None:
            raise StateError(f"rank {rank} could not take the snapshot: {failure}")
    return [result for result, _ in outcomes]


def _need_group(what: str) -> None:
    if not (dist.is_available() and dist.is_initialized()):
        raise StateError(f"{what} needs torch.distributed.init_process_group to have been called")
