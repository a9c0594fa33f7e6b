"""Staged slots, some torn, through the host's stage and a GPU's; and what becomes of the rows."""

import numpy as np
import pytest
import torch
from support import as_bytes, random_graph, ring

import aethergraph as ag
from aethergraph import _native
from aethergraph._gathered_rows import gpu_of
from aethergraph._tensor_allocator import TensorAllocator
from aethergraph.pytorch import NeighborLoader
from aethergraph.pytorch._device import map_tensors
from rigs.slots import UNWRITTEN, seal

TYPES = "float32 float16 bfloat16 float64 int8 int16 int32 int64 uint8 bool"

everywhere = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])


def compact(stage, slots, ids):
    rows, torn = stage.compact((slots, "uint64"), ids)
    return ag.Rows(rows), sorted(torn)


def whole(values, dtype, device):
    """`values` as the result of a gather."""
    ids = np.arange(len(values))
    stage = _native.FedStage(dtype, values.shape[1], gpu_of(device))
    return compact(stage, seal(values.view(torch.uint8).numpy(), ids, 2), ids)[0]


@everywhere
@pytest.mark.parametrize("row_bytes", [1, 2, 3, 8, 12, 30, 64, 257, 400, 1024, 5732, 200_004])
def test_torn_slots_are_listed_and_the_others_are_put_in_place(device, row_bytes):
    rng = np.random.default_rng(row_bytes)
    count = min(30_001, 10_000_000 // row_bytes)
    ids = rng.integers(2**32, size=count)
    old, new = rng.integers(1, 256, (2, count, row_bytes), np.uint8)
    new[:, -1] = old[:, -1] ^ 1
    slots, later = seal(old, ids, 6), seal(new, ids, 8)
    fate = np.arange(count) % 13
    rng.shuffle(fate)
    slots[fate == 0, -2] = later[fate == 0, -2]
    slots[fate == 1, 0] = 8
    slots[fate == 2, -1] = later[fate == 2, -1]
    slots[fate == 3] = seal(old[fate == 3], ids[fate == 3], 7)  # In mid-write.
    slots[fate == 4] = seal(old[fate == 4], ids[fate == 4] ^ 1, 6)  # Another node's.
    slots[fate == 5] = 0  # Never written.
    slots[fate == 6, 0] = slots[fate == 6, -1] = 0  # Its first write began after the head was read.
    old[(fate == 5) | (fate == 6)] = 0

    stage = _native.FedStage("uint8", row_bytes, gpu_of(device))
    for _ in range(2):
        rows, torn = compact(stage, slots, ids)
        assert torn == np.flatnonzero(fate < 5).tolist()
        assert np.array_equal(torch.from_dlpack(rows).cpu().numpy()[fate >= 5], old[fate >= 5])


@everywhere
@pytest.mark.parametrize("gpu_direct", [False, True])
@pytest.mark.parametrize("end", [0, -1])
def test_a_slot_that_never_arrived_is_an_error(device, gpu_direct, end):
    ids = np.arange(50_000)
    slots = np.zeros((ids.size, 52), np.uint64)
    stage = _native.FedStage("uint8", 400, gpu_of(device), gpu_direct)
    slots[12_345, end] = UNWRITTEN
    with pytest.raises(ag.Error, match="never arrived"):
        compact(stage, slots, ids)
    slots[12_345, end] = 0
    rows, torn = compact(stage, slots, ids)
    assert (torn, torch.from_dlpack(rows).any().item()) == ([], False)


@everywhere
@pytest.mark.parametrize("dtype", TYPES.split())
def test_rows_reach_torch_in_their_type_with_no_copy(device, dtype):
    values = (torch.arange(15).view(5, 3) % 4).to(getattr(torch, dtype))
    rows = whole(values, dtype, device)
    first, second = torch.from_dlpack(rows), torch.from_dlpack(rows.__dlpack__())
    del rows
    assert (first.device.type, first.dtype) == (device, values.dtype)
    assert first.data_ptr() == second.data_ptr()
    assert first.cpu().equal(values)


@everywhere
def test_no_rows(device):
    assert torch.from_dlpack(whole(torch.ones(0, 3), "float32", device)).shape == (0, 3)


def test_rows_on_the_host_reach_numpy():
    rows = whole(torch.ones(2, 3), "float32", "cpu")
    np.from_dlpack(rows)[0] = 5
    assert np.asarray(rows).tolist() == [[5] * 3, [1] * 3]
    assert np.asarray(whole(torch.ones(2, 3).bfloat16(), "bfloat16", "cpu")).dtype == np.float32


@pytest.mark.gpu
def test_memory_is_not_reused_while_a_stream_still_needs_it():
    ids = np.arange(10_000)
    stage = _native.FedStage("uint8", 400, gpu_of("cuda"))
    slots = [seal(np.full((ids.size, 400), value, np.uint8), ids, 2) for value in range(4)]
    for stream in torch.cuda.Stream(), torch.cuda.default_stream():
        with torch.cuda.stream(stream):
            maxima = []
            for _ in range(2):  # The first round loads torch's kernels, which waits for the GPU.
                torch.cuda._sleep(500_000_000)
                maxima = [torch.from_dlpack(compact(stage, s, ids)[0]).max() for s in slots]
            assert not stream.query(), "a gather or a release has waited for the user's work"
            assert [int(value) for value in maxima] == [0, 1, 2, 3]


@pytest.mark.gpu
@pytest.mark.parametrize("owner", ["pool", "torch"])
def test_record_stream_keeps_rows_for_a_second_stream(owner):
    ids = np.arange(10_000)
    stage = _native.FedStage("uint8", 400, gpu_of("cuda"))
    slots = [seal(np.full((ids.size, 400), value, np.uint8), ids, 2) for value in range(4)]
    stream = torch.cuda.Stream(priority=-1)  # Of another pool than the one that allocates.

    def maximum(slots):
        if owner == "pool":
            tensor = torch.from_dlpack(rows := compact(stage, slots, ids)[0])
        else:
            allocator = TensorAllocator(torch.device("cuda", gpu_of("cuda")))
            stage.compact((slots, "uint64"), ids, allocator)
            tensor = rows = allocator.hand_over()
        rows.record_stream(stream)
        with torch.cuda.stream(stream):
            return tensor.max()

    for _ in range(2):  # The first round loads torch's kernels, which waits for the GPU.
        with torch.cuda.stream(stream):
            torch.cuda._sleep(500_000_000)
        maxima = [maximum(some) for some in slots]
        stream.synchronize()
        assert [int(value) for value in maxima] == [0, 1, 2, 3]


@pytest.mark.gpu
def test_the_pool_is_bounded_when_the_host_runs_ahead():
    ids = np.arange(250_000)
    slots = seal(np.ones((ids.size, 400), np.uint8), ids, 2)
    stage = _native.FedStage("uint8", 400, gpu_of("cuda"))
    assert torch.from_dlpack(compact(stage, slots, ids)[0]).max() == 1
    free = torch.cuda.mem_get_info()[0]
    torch.cuda._sleep(5_000_000_000)
    for _ in range(40):  # 4 GB, which are released while the stream is busy.
        torch.from_dlpack(compact(stage, slots, ids)[0]).max()
        assert free - torch.cuda.mem_get_info()[0] < 2**31


@pytest.mark.gpu
def test_released_rows_give_their_memory_back():
    values = torch.ones(25_000, 1000)
    ids = np.arange(len(values))
    slots = seal(values.view(torch.uint8).numpy(), ids, 2)
    stage = _native.FedStage("float32", 1000, gpu_of("cuda"))
    free = torch.cuda.mem_get_info()[0]
    for _ in range(50):
        rows = compact(stage, slots, ids)[0]
        rows.__dlpack__()
        assert torch.from_dlpack(rows)[-1, -1] == 1
    assert free - torch.cuda.mem_get_info()[0] < 2**30
    with pytest.raises(ag.InvalidArgumentError, match="on a GPU"):
        np.asarray(rows)


@pytest.mark.gpu
def test_a_loader_brings_the_same_batches_to_the_gpu(host):
    graph = host(random_graph(20_000, 400_000, 256))
    options = {"num_neighbors": [10, 10], "input_nodes": range(4000), "batch_size": 256, "seed": 0}
    sums, batches = [], []
    with torch.cuda.stream(torch.cuda.Stream()):
        for batch in NeighborLoader(graph, **options, device="cuda"):
            torch.cuda._sleep(50_000_000)  # Training, which outlasts the batch's Python object.
            sums.append(batch.x.view(torch.int32).sum())
        sums = [int(value) for value in sums]
    for batch in NeighborLoader(graph, **options, device="cuda"):
        assert batch.x.is_cuda
        assert batch.edge_index.is_cuda
        batches.append(batch.cpu())
    expected = list(NeighborLoader(graph, **options))
    assert as_bytes(batches) == as_bytes(expected)
    assert sums == [int(batch.x.view(torch.int32).sum()) for batch in expected]


@pytest.mark.gpu
def test_on_the_gpu_transforms_errors_and_gradients_work_as_on_the_host():
    weight = torch.ones(3, requires_grad=True)

    def transform(batch):
        if batch["node"].n_id[0] == 1:
            raise ValueError("the second")
        return {"pair": (batch, weight * 2), "expanded": torch.ones(1).expand(4)}

    loader = ag.pytorch.HeteroNeighborLoader(ring(3), [1], transform=transform, device=0)
    batches = iter(loader)
    batch, doubled = next(batches)["pair"]
    assert batch["node"].n_id.is_cuda
    assert doubled.is_cuda
    doubled.sum().backward()
    assert weight.grad.tolist() == [2, 2, 2]
    with pytest.raises(ValueError, match="the second"):
        next(batches)
    assert len(list(batches)) == 1


@pytest.mark.gpu
def test_pin_memory():
    assert next(iter(NeighborLoader(random_graph(), [2], pin_memory=True))).x.is_pinned()


def test_tensors_are_found_in_whatever_a_transform_returns():
    batch = next(iter(ag.pytorch.HeteroNeighborLoader(ring(3), [1])))
    changed = map_tensors({"pair": (batch, [torch.ones(1), "text"])}, torch.Tensor.double)
    assert changed["pair"][0]["node"].n_id.dtype == changed["pair"][1][0].dtype == torch.float64
    assert (type(changed["pair"]), changed["pair"][1][1]) == (tuple, "text")
    with pytest.raises(ZeroDivisionError):
        map_tensors([batch], lambda _: 1 / 0)


def test_a_device_that_is_not_there_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ag.InvalidArgumentError, match="sees no GPU"):
        NeighborLoader(ring(3), [1], device="cuda")
    assert len(list(NeighborLoader(ring(3), [1], device="cpu"))) == 3
    with pytest.raises(ag.StateError, match=r"NVIDIA's driver|CUDA error"):
        _native.FedStage("uint8", 1, gpu_of("cuda:99"))
