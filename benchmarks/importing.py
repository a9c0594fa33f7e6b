"""From a text edge list to a saved graph."""

import filecmp
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.csv

import aethergraph as ag

from .harness import Run, report, report_times, seconds, status_bytes
from .setups import scratch
from .workload import Workload


def timed(work: Callable[[Path], object], output: Path) -> float:
    """Each round starts with no output, and with no other round's writes under way."""
    shutil.rmtree(output, ignore_errors=True)
    os.sync()
    return seconds(lambda: work(output))


def with_numpy(text: Path, output: Path, threads: int) -> None:
    """Both indexes, with rows sorted by neighbor and with edge ids, as ours. A thread for each."""
    table = pyarrow.csv.read_csv(
        text,
        pyarrow.csv.ReadOptions(column_names=["src", "dst"]),
        pyarrow.csv.ParseOptions(delimiter=" "),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(["src", "dst"], pyarrow.uint32())),
    )
    src, dst = (column.to_numpy() for column in table.columns)
    nodes = int(max(src.max(), dst.max())) + 1
    output.mkdir()

    def index(name: str, rows: np.ndarray, neighbors: np.ndarray) -> None:
        keys = rows.astype(np.uint64)
        keys <<= np.uint64(32)
        keys |= neighbors
        # The workload has no repeats, so NumPy's fastest sort will do, though it is not stable.
        order = np.argsort(keys)
        offsets = np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=nodes))])
        np.save(output / f"{name}-offsets", offsets)
        np.save(output / f"{name}-neighbors", neighbors[order])
        np.save(output / f"{name}-ids", order.astype(np.uint32))

    with ThreadPoolExecutor(min(threads, 2)) as pool:
        list(pool.map(index, ["out", "in"], [src, dst], [dst, src]))


def against_numpy(run: Run) -> None:
    for shuffled in (False, True):
        _against_numpy(run, run.workload.text(shuffled))


def _against_numpy(run: Run, text: Path) -> None:
    with scratch(run) as directory:
        ours, theirs = directory / "ours", directory / "theirs"
        times = [
            (
                timed(lambda output: ag.convert(text, output), ours),
                timed(lambda output: with_numpy(text, output, len(run.cores)), theirs),
            )
            for _ in range(min(run.rounds, 3))
        ]
        for name in ("in", "out"):
            expected = np.load(theirs / f"{name}-neighbors.npy")
            stored = np.memmap(next(ours.glob(f"*-{name}.bin")), np.uint32, "r")
            if not np.array_equal(stored[-len(expected) :], expected):
                raise SystemExit(f"the two sides built different {name} indexes")
    report_times(f"Import of {text.name} on {len(run.cores)} cores", times, ">= 2")


def peak_anonymous_bytes(*command: str | Path) -> int:
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(OSError, IndexError):  # It has just ended.
                peak = max(peak, status_bytes(process.pid, "RssAnon"))
            time.sleep(0.005)
    if process.returncode:
        raise SystemExit(process.returncode)
    return peak


def within_memory(run: Run) -> None:
    text = run.workload.text(shuffled=True)
    with scratch(run) as directory:
        free, bound = directory / "free", directory / "bound"
        ag.convert(text, free)
        start = time.perf_counter()
        peak = peak_anonymous_bytes("aethergraph", "convert", text, bound, "--memory=512M")
        elapsed = time.perf_counter() - start
        if not all(filecmp.cmp(file, bound / file.name, shallow=False) for file in free.iterdir()):
            raise SystemExit("the output under --memory differs")
    detail = f"{peak / 1e6:.0f} MB in {elapsed:.1f} s, same output"
    report(
        "Peak anonymous memory under --memory 512M, against 768 MB", [peak / 768e6], "<= 1", detail
    )


def scaling(run: Run) -> None:
    for shuffled in (False, True):
        texts = [one.text(shuffled) for one in (run.workload, Workload(run.workload.scale / 10))]
        with scratch(run) as directory:
            times = [
                [timed(partial(ag.convert, text), directory / "graph") for text in texts]
                for _ in range(run.rounds)
            ]
        report_times(f"Import of {texts[0].name}, against a tenth of the scale", times, "<= 13")
