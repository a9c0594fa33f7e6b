"""Chooses a node of the Ray cluster for each daemon.

A placement group alone cannot do it: that either spreads all its members strictly or promises
nothing, and here only the replicas of each shard must be apart.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import ray
from ray.util import placement_group, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from aethergraph.errors import LimitError

# A node has no room if Ray cannot reserve any in this time. It takes milliseconds if there is.
_RESERVE_SECONDS = 3
# Each node has one unit of a resource that is named after its IP address. This is the least share.
_SHARE_OF_A_HOST = 0.0001

# Amounts by Ray's names, such as "CPU" and "memory".
Resources: TypeAlias = Mapping[str, float]


@dataclass(frozen=True)
class Node:
    id: str
    host: str
    resources: Resources = field(compare=False)

    def options(self, needs: Resources) -> dict[str, Any]:
        """Ray's options for running on this node or, once it is dead, on one with its address."""
        custom = {name: amount for name, amount in needs.items() if name not in ("CPU", "memory")}
        return {
            "num_cpus": needs.get("CPU", 0),
            "memory": needs.get("memory"),
            "resources": custom | {f"node:{self.host}": _SHARE_OF_A_HOST},
            "scheduling_strategy": NodeAffinitySchedulingStrategy(self.id, soft=True),
        }


def live_nodes() -> list[Node]:
    return [
        Node(node["NodeID"], node["NodeManagerAddress"], node["Resources"])
        for node in ray.nodes()  # type: ignore[no-untyped-call]
        if node["Alive"]
    ]


def place(nodes: list[Node], shards: int, replicas: int, needs: Resources) -> list[Node]:
    """The node of each daemon, shard by shard."""
    if not needs:  # A head node is given no CPUs in order to keep work away from it.
        nodes = [node for node in nodes if node.resources.get("CPU")] or nodes
    placed: list[Node] = []
    candidates = list(nodes)
    with contextlib.ExitStack() as reservations:
        while len(placed) < shards * replicas:
            if not candidates:
                raise LimitError(
                    f"the Ray cluster has room for {len(placed)} of the {shards * replicas} "
                    f"daemons, each of which needs {dict(needs)}"
                )
            siblings = placed[len(placed) // replicas * replicas :]
            node = _least_crowded(candidates, siblings, placed)
            if _fits(node, needs, placed.count(node) + 1) and _reserve(node, needs, reservations):
                placed.append(node)
            else:
                candidates.remove(node)
    return placed


def _least_crowded(candidates: list[Node], siblings: list[Node], placed: list[Node]) -> Node:
    """The node with the fewest replicas of the same shard, and then with the fewest daemons."""
    counts = [
        (Counter(node.host for node in group), Counter(group)) for group in (siblings, placed)
    ]
    return min(
        candidates, key=lambda node: [(hosts[node.host], nodes[node]) for hosts, nodes in counts]
    )


def _fits(node: Node, needs: Resources, daemons: int) -> bool:
    """Whether the node would have room if it were idle. Ray counts to four decimal places."""
    return all(
        round(amount * daemons, 4) <= node.resources.get(name, 0) for name, amount in needs.items()
    )


def _reserve(node: Node, needs: Resources, reservations: contextlib.ExitStack) -> bool:
    """Whether the node has room now. Ray has no public count of what is free on one node."""
    if not needs:
        return True
    group = placement_group([dict(needs)], bundle_label_selector=[{"ray.io/node-id": node.id}])
    reservations.callback(remove_placement_group, group)
    return bool(group.wait(_RESERVE_SECONDS))
