"""Gathers on Soft-RoCE beside perftest, and the check of slots on the host."""

import shutil
import subprocess
import sys
import tempfile
import time

import numpy as np

import aethergraph as ag
from rigs import soft_roce

from .harness import ROOT, Run, build_program, report, report_times, run_program

NODES, LENGTH = 100_000, 100
SLOT_BYTES = 4 * LENGTH + 16


def compaction(run: Run) -> None:
    ours, copy, size = np.loadtxt(run_program(run, "gathers").splitlines()).T
    rates = f"{np.median(size / ours) / 1e9:.1f} GB/s against {np.median(size / copy) / 1e9:.1f}"
    report("Checking and compacting slots, against memcpy", list(copy / ours), ">= 0.5", rates)


def on_soft_roce(run: Run) -> None:
    if reason := soft_roce.unavailable() or (
        not shutil.which("ib_read_bw") and "it needs perftest"
    ):
        print(f"Soft-RoCE is skipped: {reason}")
        return
    inner = sys.executable, "-m", __name__, build_program("gathers"), run.rounds
    subprocess.run(soft_roce.command(*inner, seconds=1800), cwd=ROOT, check=True)


def perftest(program: str, *flags: str) -> list[float]:
    """The figures of its one line of results."""
    command = [program, "-F", "-d", soft_roce.DEVICE, "-x", "1", "-s", str(SLOT_BYTES), *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(30):  # Until the server listens.
                time.sleep(1)
                client = subprocess.run([*command, "127.0.0.1"], capture_output=True, text=True)
                if client.returncode == 0:
                    return [float(word) for word in client.stdout.splitlines()[-2].split()]
        finally:
            server.kill()
    raise SystemExit(client.stdout + client.stderr)


def inside_the_machine(program: str, rounds: int) -> None:
    graph = ag.Graph.from_edges(NODES, [], [])
    graph.set_features("x", np.ones((NODES, LENGTH), np.float32))
    figures = []
    with tempfile.TemporaryDirectory() as path:
        graph.save(path)
        with ag.Daemon(path, f"--rdma={soft_roce.DEVICE}", "--log-level=warning") as daemon:
            for _ in range(rounds):
                ours = subprocess.check_output([program, daemon.address, str(NODES)]).split()
                # As the client posts them: two chains of 256, of which the last reads report.
                flags = "-t", "512", "-l", "256", "-Q", "256", "-n", "20480", "-N"
                rate = perftest("ib_read_bw", *flags)[4] * 1e6
                typical = perftest("ib_read_lat", "-n", "2000")[4] / 1e6
                figures.append([*map(float, ours), rate, typical])
    rates, ones, their_rates, their_ones = np.array(figures).T
    detail = f"{np.median(rates):.0f} rows a second against {np.median(their_rates):.0f}"
    report("Gathers, against ib_read_bw", list(rates / their_rates), ">= 0.7", detail)
    report_times("The time for one row, against ib_read_lat", np.c_[ones, their_ones], "<= 1.5")


if __name__ == "__main__":
    inside_the_machine(sys.argv[1], int(sys.argv[2]))
