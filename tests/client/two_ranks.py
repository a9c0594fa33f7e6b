"""One of the two ranks of test_distributed.py. Usage: two_ranks.py RANK DIRECTORY ADDRESS"""

import datetime
import sys

import pytest
import torch
import torch.distributed as dist

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader, shared_snapshot


def gathered(value):
    dist.all_gather_object(values := [None, None], value)
    return values


def from_a_daemon_that_is_written(rank, address):
    live = ag.connect(address)
    with shared_snapshot(live) as snapshot:
        live.add_nodes(5)
        if rank == 0:
            snapshot.close()
        dist.barrier()
        assert live.num_nodes == 21
        assert rank == 0 or snapshot.num_nodes == 11

    torch.manual_seed(rank)
    with shared_snapshot(live) as snapshot:
        live.add_nodes(5)
        loader = NeighborLoader(snapshot, [2], batch_size=4, shuffle=True, rank="auto")
        assert (loader.rank, loader.world_size, len(loader)) == (rank, 2, 3)
        batches = list(loader)
    first, second = gathered([int(node) for batch in batches for node in batch.input_id])
    assert len(first) == len(second) == 11
    assert {*first, *second} == set(range(21))
    assert gathered({batch.graph_epoch for batch in batches}) == [{snapshot.epoch}] * 2


def of_rank_0_whatever_the_others_see(rank, address, directory):
    with ag.Daemon(f"{directory}/empty-{rank}") as other:
        snapshot = shared_snapshot(ag.connect(other.address if rank else address))
    assert snapshot.num_nodes == 31


def of_embedded_graphs(rank):
    assert shared_snapshot(ag.Graph.from_edges(3, [0], [1])).num_edges == 1
    live = ag.DynamicGraph(3)
    snapshot = shared_snapshot(shared_snapshot(live))
    if rank == 1:
        live.insert_edge(0, 1)
    assert snapshot.num_edges == 0
    with pytest.raises(ag.StateError, match=r"rank 1 has epoch .* one daemon"):
        shared_snapshot(live)


def one_failure_is_everyones(rank, address):
    graph = ag.connect(address)
    if rank == 0:
        graph.close()
    with pytest.raises(ag.StateError, match="has been closed"):
        shared_snapshot(graph)
    with pytest.raises(ag.Error, match="rank 0 has its own"):
        shared_snapshot(graph if rank else ag.DynamicGraph(3))


def main(rank, directory, address):
    dist.init_process_group(
        "gloo", f"file://{directory}/store", datetime.timedelta(seconds=60), 2, rank
    )
    from_a_daemon_that_is_written(rank, address)
    of_rank_0_whatever_the_others_see(rank, address, directory)
    of_embedded_graphs(rank)
    one_failure_is_everyones(rank, address)
    (last := dist.barrier(async_op=True)).wait()  # Held, for the reason in examples/ddp.py.
    dist.destroy_process_group()
    assert last.is_completed()
    print("passed")


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:])
