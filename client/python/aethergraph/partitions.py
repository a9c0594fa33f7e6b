"""Batches whose seeds are near each other, and so share most of their neighbors."""

import numpy as np

from aethergraph import _arrays
from aethergraph._arrays import ArrayLike, Ids
from aethergraph.errors import OutOfRangeError


def partition_aligned_batches(
    partitions: ArrayLike,
    seeds: ArrayLike,
    batch_size: int,
    shuffle: bool = False,
    seed: int | None = None,
) -> list[Ids]:
    """Cuts `seeds` into batches, partition by partition. All but the last are full.

    Args:
        partitions: By node id, as from `rabbit_partitions`.
        shuffle: Whether the partitions, and the seeds within each, come in a random order.
    """
    nodes, size = _arrays.integers(seeds, "seeds"), _arrays.count(batch_size, "batch_size", 1)
    order = aligned_order(
        partitions_of(partitions, nodes), np.random.default_rng(seed) if shuffle else None
    )
    return [nodes[order[begin : begin + size]] for begin in range(0, len(order), size)]


def partitions_of(partitions: ArrayLike, nodes: Ids) -> Ids:
    by_node = _arrays.integers(partitions, "partitions")
    if (outside := nodes[(nodes < 0) | (nodes >= len(by_node))]).size:
        raise OutOfRangeError(
            f"seed {outside[0]} has no partition: there are partitions for {len(by_node)} nodes"
        )
    return by_node[nodes]


def aligned_order(partitions: Ids, random: np.random.Generator | None) -> Ids:
    """An order of the positions in `partitions` that keeps each partition together."""
    if random is None:
        return np.argsort(partitions, kind="stable")
    distinct, numbers = np.unique(partitions, return_inverse=True)
    ranks, mixed = random.permutation(len(distinct)), random.permutation(len(partitions))
    return mixed[np.argsort(ranks[numbers[mixed]], kind="stable")]
