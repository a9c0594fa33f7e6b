"""Features that are read from disk."""

import hashlib
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
import psutil

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader

from .harness import Run, report, status_bytes
from .setups import BATCH_SIZE, FANOUT, scratch, served

ROW_BYTES = 512
DEPTH = 128


def evict(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def fio_rate(path: Path, reads: int) -> float:
    options = f"--rw=randread --bs={ROW_BYTES} --iodepth={DEPTH} --number_ios={reads} --direct=1"
    fixed = "--name=rows --ioengine=io_uring --fixedbufs --readonly --randrepeat=0"
    command = ["fio", *options.split(), *fixed.split(), f"--filename={path.name}"]
    output = subprocess.check_output([*command, "--output-format=json"], cwd=path.parent)
    return float(json.loads(output)["jobs"][0]["read"]["iops"])


def cold_gather(run: Run) -> None:
    """With no cache, and with ids so sparse that nearly every row is a read of its own."""
    rows, batch, batches = int(run.workload.scale * (1 << 22)), 4096, 50
    rng = np.random.default_rng(0)

    def rate(path: Path, storage: str, batches: int) -> float:
        evict(path)
        store = ag.FeatureStore.load(path, True, storage, cache_bytes=0)
        for ids in rng.integers(rows, size=(batches, batch)):
            store.get_batch(ids)
        telemetry = store.telemetry()
        return (telemetry.reads or telemetry.rows) / telemetry.seconds

    with scratch(run) as directory:
        path = directory / "x.feat"
        ag.save_features(path, rng.random((rows, ROW_BYTES // 4), np.float32))
        run.pin()
        rates = [
            (
                rate(path, "io_uring", batches),
                fio_rate(path, batch * batches),
                rate(path, "mmap", 1),
            )
            for _ in range(run.rounds)
        ]
    ours, fio, mapped = (statistics.median(side) for side in zip(*rates, strict=True))
    report(
        "Cold gather by io_uring, against fio",
        [mine / theirs for mine, theirs, _ in rates],
        ">= 0.8",
        f"{ours:.0f} reads a second against {fio:.0f}; cold mmap {mapped:.0f} rows a second",
    )


def epoch(graph: ag.GraphView, run: Run) -> tuple[bytes, float]:
    """A digest of its batches, and its seconds."""
    seeds = run.workload.array("seeds")
    digest = hashlib.sha256()
    start = time.perf_counter()
    for batch in NeighborLoader(
        graph, FANOUT, seeds, batch_size=BATCH_SIZE, seed=0, num_threads=2 * len(run.cores)
    ):
        for tensor in (batch.n_id, batch.edge_index, batch.x):
            digest.update(tensor.numpy())
    return digest.digest(), time.perf_counter() - start


def epoch_on_disk(run: Run) -> None:
    """Through a daemon, whose memory is then the cache and its threads' own."""
    path = run.workload.path
    features = max(path.glob("*attribute*"), key=lambda file: file.stat().st_size)
    budget = features.stat().st_size // 4

    def measure(*flags: str) -> tuple[bytes, float, int, int]:
        evict(features)
        with served(path, *flags) as daemon:
            digest, elapsed = epoch(ag.connect(daemon.address, "shm"), run)
            pid = daemon.process.pid
            maps = psutil.Process(pid).memory_maps()
            mapped = sum(one.rss for one in maps if one.path == str(features))
            return digest, elapsed, status_bytes(pid, "RssAnon"), mapped

    expected, quick, scratch_bytes, _ = measure("--storage=mmap", f"--threads={2 * len(run.cores)}")
    digest, slow, anonymous, mapped = measure("--storage=io_uring", f"--cache-size={budget}")
    if digest != expected:
        raise SystemExit("the batches from disk differ")
    held = anonymous - scratch_bytes + mapped
    report(
        "Memory for features in an epoch from disk, against the cache budget",
        [held / budget],
        "<= 1",
        f"{held >> 20} MiB against {budget >> 20} MiB; same bytes; "
        f"{slow:.0f} s, and {quick:.0f} s by mmap",
    )
