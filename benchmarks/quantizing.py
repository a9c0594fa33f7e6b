"""What q8 features gain in speed, and what they cost in accuracy."""

import numpy as np

import aethergraph as ag

from .harness import Run
from .reorder import PUBLIC_DATA, demo_accuracy
from .setups import BATCHES, loader_of, on_one_core, scratch, served, whole_pass


def speed(run: Run) -> None:
    on_one_core(run)
    graph = ag.Graph.load(run.workload.path)
    graph.set_features("x", graph.get_features("x", np.arange(graph.num_nodes)), store="q8")
    with scratch(run) as folder:
        graph.save(folder / "q8", index="in")
        paths = folder / "q8", run.workload.path
        with served(paths[0]) as small, served(paths[1]) as wide:
            ours, baseline = (
                whole_pass(loader_of(run, ag.connect(daemon.address, "tcp"), BATCHES))
                for daemon in (small, wide)
            )
            run.compare("By TCP with q8, against float32", ours, baseline, ">= 2", BATCHES)
        ours, baseline = (whole_pass(loader_of(run, ag.Graph.load(p), BATCHES)) for p in paths)
        run.compare("Embedded with q8, against float32", ours, baseline, "", BATCHES)


def accuracy(run: Run) -> None:
    """The demo's own graph has dense features, drawn from normal distributions."""
    graphs: dict[str, list[str]] = {"dense features": []}
    if PUBLIC_DATA.is_dir():
        graphs["Cora"] = [str(PUBLIC_DATA / "cora")]
    for name, path in graphs.items():
        for store in ("f32", "q8"):
            print(f"Accuracy on {name} as {store}: {demo_accuracy(run, *path, f'--store={store}')}")
