"""The memory of four trainers, from one daemon or each with PyG and a graph of its own."""

import multiprocessing
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import psutil
import torch
import torch_geometric.loader

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader

from .harness import Run, report
from .setups import BATCH_SIZE, FANOUT, served, whole_pass
from .workload import Workload

TRAINERS = 4
BATCHES = 24

_loader: Any = None


def open_loader(
    scale: float, address: str | None, options: dict[str, Any], turn: Any, everyone: Any
) -> None:
    """Each trainer's own. There is no model, whose memory would be the same on both sides."""
    global _loader
    torch.set_num_threads(1)
    workload = Workload(scale)
    seeds = workload.seeds(BATCHES * BATCH_SIZE)
    if address is None:
        with turn:  # Building a graph takes more memory than keeping it.
            _loader = torch_geometric.loader.NeighborLoader(
                workload.data, FANOUT, seeds, batch_size=BATCH_SIZE, **options
            )
    else:
        graph = ag.connect(address, "shm")
        _loader = NeighborLoader(graph, FANOUT, seeds, batch_size=BATCH_SIZE, **options)
    everyone.wait()


def one_pass() -> Sequence[float]:
    return whole_pass(_loader)()


def peak_of_trainers(
    scale: float, address: str | None, options: dict[str, Any]
) -> tuple[int, float]:
    """The most that all children held at once during the passes, and the nodes that they got.

    The proportional set size counts a shared page once.
    """
    context = multiprocessing.get_context("spawn")
    everyone = context.Barrier(TRAINERS + 1)
    arguments = (scale, address, options, context.Lock(), everyone)
    with ProcessPoolExecutor(TRAINERS, context, open_loader, arguments) as pool:
        passes = [pool.submit(one_pass) for _ in range(TRAINERS)]
        everyone.wait(600)
        children, peak = psutil.Process().children(), 0
        while not any(each.done() for each in passes):
            peak = max(peak, sum(child.memory_full_info().pss for child in children))
            time.sleep(0.1)
        return peak, sum(each.result()[0] for each in passes)


def total_memory(run: Run) -> None:
    """Most of ours is batches made ahead, and by default their number follows the cores."""
    run.pin(2)
    scale = run.workload.scale
    theirs, their_nodes = peak_of_trainers(scale, None, {"is_sorted": True})
    for title, options in {
        "on two cores": {},
        "one batch ahead": {"num_threads": 1, "prefetch_factor": 1},
    }.items():
        with served(run.workload.path) as daemon:
            ours, our_nodes = peak_of_trainers(scale, daemon.address, options)
        if abs(our_nodes - their_nodes) > 0.02 * their_nodes:
            raise SystemExit(f"the two sides got {our_nodes} and {their_nodes} nodes")
        report(
            f"Memory of four trainers and their daemon, {title}, against four with PyG",
            [ours / theirs],
            "<= 0.5",
            f"{ours >> 20} MiB against {theirs >> 20} MiB",
        )
