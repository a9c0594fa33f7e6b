"""How far the loader is from what one core can do at all: a bare sampler, and memcpy."""

import numpy as np

import aethergraph as ag

from .harness import Run, report_times, run_program, seconds
from .setups import BATCHES, loader_of, on_one_core, whole_pass


def distance(run: Run) -> None:
    on_one_core(run)
    graph = ag.Graph.load(run.workload.path)
    passes = [whole_pass(loader_of(run, graph, BATCHES, attrs=attrs)) for attrs in ([], ["x"])]
    sizes = np.mean([work() for work in passes], axis=0) / BATCHES  # Also the warm-up.

    def one_round() -> list[float]:
        probed = np.loadtxt([run_program(run, "probe", str(run.workload.directory))])
        if not np.allclose(probed[:2], sizes, rtol=0.05):
            raise SystemExit(f"the probe's batch has {probed[:2]} nodes and edges, ours {sizes}")
        return [*(seconds(work) / BATCHES for work in passes), *probed[2:] / 1e3]

    bare, whole, sample, gather, copy = np.array([one_round() for _ in range(run.rounds)]).T
    report_times("Sampling only, against the probe", np.c_[bare, sample], "")
    report_times("Batches with x, against the probe", np.c_[whole, sample + gather], "")
    report_times("Batches with x, against memcpy of x", np.c_[whole, copy], "")
