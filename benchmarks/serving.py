"""What it costs to open a graph and to serve it."""

import aethergraph as ag

from .harness import Run, report, report_times, seconds, status_bytes
from .setups import loader_of, served, whole_pass
from .workload import Workload


def open_time(run: Run) -> None:
    run.pin()
    opens = 200

    def time_of(workload: Workload) -> float:
        def work() -> None:
            for _ in range(opens):
                ag.Graph.load(workload.path, storage="mmap", validation="header_only")

        return seconds(work) / opens

    small = Workload(run.workload.scale / 10)
    times = [(time_of(run.workload), time_of(small)) for _ in range(run.rounds)]
    report_times("Time to open, against a tenth of the scale", times, "<= 2")


def peak_memory(run: Run) -> None:
    """With shared memory, the batch pool is what the kernel counts as RssShmem."""
    files = sum(file.stat().st_size for file in run.workload.path.iterdir())
    with served(run.workload.path) as daemon:
        graph = ag.connect(daemon.address, "shm")
        whole_pass(loader_of(run, graph, 96))()
        pool = status_bytes(daemon.process.pid, "RssShmem")
        peak = status_bytes(daemon.process.pid, "VmHWM") - pool
    report(
        "Peak memory of the daemon, against its files",
        [peak / files],
        "<= 1.2",
        f"{peak >> 20} MiB against {files >> 20} MiB, and {pool >> 20} MiB of pool",
    )
