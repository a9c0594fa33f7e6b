"""This checkout against the first release. Each runs the same jobs, in a process of its own."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator

from rigs.release import first_release

from .harness import ROOT, Run, report_times
from .release_jobs import JOBS


@contextlib.contextmanager
def worker(run: Run, env: dict[str, str]) -> Iterator[subprocess.Popen[str]]:
    command = [sys.executable, "-m", "benchmarks.release_jobs", str(run.workload.scale)]
    with subprocess.Popen(
        command,
        cwd=ROOT,
        env=os.environ | env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield process


def time_round(process: subprocess.Popen[str], job: str) -> float:
    assert process.stdin is not None
    assert process.stdout is not None
    print(job, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def against_first_release(run: Run) -> None:
    """RELEASE_JOBS may name some of the jobs, with commas between them."""
    old = {"PYTHONPATH": str(first_release())}
    run.pin()
    with worker(run, {}) as ours, worker(run, old) as theirs:
        for job in os.environ.get("RELEASE_JOBS", ",".join(JOBS)).split(","):
            times = []
            for number in range(run.rounds + 1):  # The first is the warm-up.
                order = -1 if number % 2 else 1
                times.append([time_round(side, job) for side in [ours, theirs][::order]][::order])
            report_times(f"{job}, against the first release", times[1:], ">= 0.95")
