"""The method for every ratio: one command, pinned cores, alternating rounds, the median."""

from __future__ import annotations

import contextlib
import os
import platform
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import psutil
from numpy.typing import ArrayLike

if TYPE_CHECKING:  # The GPU's bundle has no workload.
    from .workload import Workload

ROOT = Path(__file__).parent.parent

# Does one round's work and returns how much that was, such as (nodes, edges).
Work: TypeAlias = Callable[[], Sequence[float]]


@dataclass(frozen=True)
class Run:
    workload: Workload
    rounds: int
    cores: list[int]

    def pin(self, count: int = 1) -> None:
        """Confines every thread of this process, and what it starts later, to `count` cores."""
        for thread in psutil.Process().threads():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, self.cores[-count:])

    def compare(self, title: str, ours: Work, baseline: Work, target: str, per: int = 1) -> None:
        """Reports how many times faster `ours` is. `per` is the number of items in a round."""
        for done, expected in zip(ours(), baseline(), strict=True):  # Also the warm-up.
            if abs(done - expected) > 0.02 * expected:
                raise SystemExit(f"{title}: the two sides did {done} and {expected} of the work")
        times = [(seconds(ours), seconds(baseline)) for _ in range(self.rounds)]
        report_times(title, np.divide(times, per), target)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("us", 1e-6)
    return f"{seconds / size:.3g} {unit}"


def report_times(title: str, times: ArrayLike, target: str, note: str = "") -> None:
    """`times` has our seconds and the baseline's, for each round.

    A target that is a ceiling bounds the ratio of the times; otherwise the ratio is of speeds.
    """
    ours, theirs = np.transpose(times)
    ratios = ours / theirs if target.startswith("<=") else theirs / ours
    detail = " against ".join(duration(np.median(side)) for side in (ours, theirs))
    report(title, list(ratios), target, detail + note)


def report(title: str, ratios: Sequence[float], target: str, detail: str) -> None:
    """`target` is such as ">= 8" or "<= 1.2", or empty."""
    ratio = statistics.median(ratios)
    verdict = ""
    if target:
        bound = float(target[2:])
        met = ratio >= bound if target.startswith(">=") else ratio <= bound
        verdict = f"; target {target}: {'met' if met else 'MISSED'}"
    print(
        f"{title}: {ratio:.2f}x ({min(ratios):.2f} to {max(ratios):.2f}), {detail}{verdict}",
        flush=True,
    )


def hardware() -> str:
    cpu = Path("/proc/cpuinfo").read_text()
    # Arm's processors give no name.
    model = next(iter(re.findall(r"model name\s*: (.*)", cpu)), platform.machine())
    vectors = "AVX-512" if " avx512f" in cpu else "AVX2" if " avx2" in cpu else "no AVX2"
    return f"{model}, {os.cpu_count()} cores, {vectors}, {psutil.virtual_memory().total >> 30} GiB"


def status_bytes(pid: int, field: str) -> int:
    return (
        int(re.findall(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[0]) << 10
    )


def build_program(name: str) -> Path:
    """A C++ benchmark of this folder."""
    subprocess.run(
        [ROOT / "dev", "bazel", "build", f"//benchmarks:{name}"], check=True, capture_output=True
    )
    return ROOT / "bazel-bin/benchmarks" / name


def run_program(run: Run, name: str, *arguments: str) -> str:
    """Runs one on one core, and returns its output."""
    program = build_program(name)
    run.pin()
    return subprocess.check_output([program, *arguments], text=True)
