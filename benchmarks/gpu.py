"""The kernel that checks slots, and the ways to a GPU. It needs no RDMA card and no workload."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

import aethergraph as ag
from aethergraph import _native
from aethergraph._gathered_rows import gpu_of
from aethergraph.pytorch import NeighborLoader
from rigs.slots import seal

from .harness import report, seconds

ROUNDS = 7
_cuda: Any = torch.cuda


def gpu_seconds(work: Callable[[], object], repeats: int = 50) -> float:
    start, end = _cuda.Event(enable_timing=True), _cuda.Event(enable_timing=True)
    work()
    start.record()
    for _ in range(repeats):
        work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3 / repeats


def made_slots(count: int, row_bytes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ids = np.arange(count)
    rows = np.random.default_rng(0).integers(256, size=(count, row_bytes), dtype=np.uint8)
    return ids, rows, seal(rows, ids, 2)


def kernel(row_bytes: int, target: str) -> None:
    """On 400 MB of slots that are on the GPU, which is far more than its cache."""
    ids, rows, words = made_slots(400_000_000 // row_bytes, row_bytes)
    slots, expected = torch.from_numpy(words.view(np.uint8)).cuda(), torch.from_numpy(rows).cuda()
    wanted = torch.from_numpy(ids.astype(np.int32).repeat(2)).cuda()
    out, copied = torch.zeros_like(expected), torch.empty_like(expected)
    torn, torn_count = torch.empty_like(wanted), torch.zeros(1, dtype=torch.int32, device="cuda")
    ours = partial(
        _native.launch_compaction,
        gpu_of("cuda"),
        slots.data_ptr(),
        wanted.data_ptr(),
        len(ids),
        row_bytes,
        out.data_ptr(),
        torn_count.data_ptr(),
        torn.data_ptr(),
        _cuda.current_stream().cuda_stream,
    )
    times = [
        (gpu_seconds(ours), gpu_seconds(lambda: copied.copy_(expected))) for _ in range(ROUNDS)
    ]
    if torn_count.item() or not out.equal(expected):
        raise SystemExit("the kernel's rows are wrong")
    mine, theirs = (
        rows.nbytes / statistics.median(side) / 1e9 for side in zip(*times, strict=True)
    )
    report(
        f"Checking rows of {row_bytes} bytes on the GPU, against a copy there",
        [copy / check for check, copy in times],
        target,
        f"{mine:.0f} GB/s against {theirs:.0f}",
    )


def from_the_host() -> None:
    """From slots in the host's memory to finished rows on the GPU, called from Python."""
    stage = _native.FedStage("float32", 100, gpu_of("cuda"))
    for count, repeats in (1, 2000), (470_000, ROUNDS):
        ids, _, slots = made_slots(count, 400)
        work = partial(stage.compact, (slots, "uint64"), ids)
        typical = statistics.median(seconds(work) for _ in range(repeats))
        print(
            f"{count} rows of 400 bytes through pinned memory: {1e6 * typical:.0f} us", flush=True
        )


def loader() -> None:
    """Each batch is followed by 10 ms of work on the GPU, and by reading its result."""
    rng = np.random.default_rng(0)
    graph = ag.Graph.from_edges(1_000_000, *rng.integers(1_000_000, size=(2, 20_000_000)))
    graph.set_features("x", rng.random((1_000_000, 100), np.float32))
    cycles = int(10**7 * 0.01 / gpu_seconds(partial(_cuda._sleep, 10**7), 5))

    def train(**options: Any) -> None:
        for batch in NeighborLoader(graph, [15, 10], range(50 * 1024), batch_size=1024, **options):
            x = batch.to("cuda").x
            _cuda._sleep(cycles)
            x.sum().item()

    times = [(seconds(partial(train, device="cuda")), seconds(train)) for _ in range(ROUNDS + 1)][
        1:
    ]
    ours, theirs = (1e3 * statistics.median(side) / 50 for side in zip(*times, strict=True))
    detail = f"{ours:.1f} ms a step against {theirs:.1f} ms"
    report('device="cuda", against batch.to("cuda")', [b / a for a, b in times], "", detail)


def main() -> None:
    if not torch.cuda.is_available():
        print("The GPU's benchmarks are skipped: there is none")
        return
    print(_cuda.get_device_name())
    kernel(400, ">= 0.7")
    for row_bytes in 64, 512, 3072, 5732:
        kernel(row_bytes, "")
    from_the_host()
    loader()


if __name__ == "__main__":
    main()
