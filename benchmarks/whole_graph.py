"""Work that covers every node: inference a layer at a time, and an epoch of Cluster-GCN."""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
import torch_geometric.loader
from torch_geometric.nn import GraphSAGE

import aethergraph as ag
from aethergraph.pytorch import ClusterData, ClusterLoader, infer

from .harness import Run, report, report_times, seconds, status_bytes
from .setups import BATCH_SIZE, on_one_core
from .workload import Workload

HIDDEN, CLASSES = 128, 47
# At the full scale, PyG's `inference` needs more than 23 GiB.
LARGEST_COMPARED_SCALE = 0.2
NODES_PER_PART, PARTS_PER_BATCH = 160, 32


def inference(run: Run) -> None:
    """Each side has a new process in each round, so that the peak of memory is its own."""
    on_one_core(run)
    spawn = multiprocessing.get_context("spawn")
    scale, times, peaks = min(run.workload.scale, LARGEST_COMPARED_SCALE), [], []
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as processes:
        for _ in range(run.rounds):
            ours, theirs = (
                processes.submit(_infer_once, scale, pyg).result() for pyg in (False, True)
            )
            np.testing.assert_allclose(ours[2], theirs[2], atol=1e-4)
            times.append((ours[0], theirs[0]))
            peaks.append((ours[1], theirs[1]))
        if scale < run.workload.scale:
            took, peak, _ = processes.submit(_infer_once, run.workload.scale, False).result()
            print(f"Ours alone at scale {run.workload.scale:g}: {took:.0f} s, {peak >> 20} MiB")
    report_times(f"Inference with three layers of GraphSAGE, at scale {scale:g}", times, ">= 3")
    sizes = " against ".join(f"{size / 2**20:.0f} MiB" for size in np.median(peaks, axis=0))
    report("Its peak memory, with mapped files", [a / b for a, b in peaks], "<= 0.333", sizes)


def _infer_once(scale: float, pyg: bool) -> tuple[float, int, np.ndarray]:
    """The seconds, the peak of resident memory above that of the imports, and some of the rows."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    workload, before = Workload(scale), status_bytes(os.getpid(), "VmRSS")
    graph = ag.Graph.load(workload.path, storage="mmap", validation="header_only")
    (width,) = graph.schema.types["node"].attributes["x"].shape
    model = GraphSAGE(width, HIDDEN, 3, CLASSES).eval()
    if pyg:
        loader = torch_geometric.loader.NeighborLoader(
            workload.data, [-1], batch_size=BATCH_SIZE, is_sorted=True
        )
    start = time.perf_counter()
    rows = model.inference(loader) if pyg else infer(graph, model, progress=False)
    elapsed = time.perf_counter() - start
    return elapsed, status_bytes(os.getpid(), "VmHWM") - before, rows[::97].numpy().copy()


def clusters(run: Run) -> None:
    """The sides cut the graph differently, so it reports how many edges each keeps."""
    on_one_core(run)
    graph, data = ag.Graph.load(run.workload.path), run.workload.data
    parts, pyg = max(1, graph.num_nodes // NODES_PER_PART), torch_geometric.loader
    kept = {}

    def epoch(cut: Any, load: Any, source: Any) -> None:
        loader = load(cut(source, parts, log=False), batch_size=PARTS_PER_BATCH, shuffle=True)
        nodes, edges = np.sum([(len(batch.x), batch.num_edges) for batch in loader], axis=0)
        if nodes != graph.num_nodes:
            raise SystemExit(f"an epoch had {nodes} of {graph.num_nodes} nodes")
        kept[cut] = edges / graph.num_edges

    ours = partial(epoch, ClusterData, ClusterLoader, graph)
    theirs = partial(epoch, pyg.ClusterData, pyg.ClusterLoader, data)
    times = [(seconds(ours), seconds(theirs)) for _ in range(run.rounds)]
    note = f", with {kept[ClusterData]:.1%} of the edges against {kept[pyg.ClusterData]:.1%}"
    report_times("Cluster loader, set-up and one epoch", times, ">= 10", note)
