"""Scenarios on tests/cuda/simulated_driver.cc. Each has a process of its own, without torch."""

import ctypes
import logging.handlers
import os
import platform
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np

import aethergraph as ag
from aethergraph import _native
from rigs.slots import UNWRITTEN, seal

ROOT = Path(__file__).resolve().parents[2]
PINNED = "pinned host memory, copied to the GPU"


def build(directory):
    """Puts the driver there, under its own name and NVRTC's."""
    source, library = ROOT / "tests/cuda/simulated_driver.cc", directory / "libcuda.so.1"
    flags = "-std=c++20", "-O1", "-shared", "-fPIC", f"-I{ROOT}"
    subprocess.run(
        [f"{platform.machine()}-conda-linux-gnu-clang++", *flags, source, "-o", library], check=True
    )
    (directory / "libnvrtc.so.99").symlink_to(library.name)


def play(directory, scenario, *arguments, wrapper=()):
    """Runs a function of this file with the driver that was built in `directory`."""
    paths = {
        "LD_LIBRARY_PATH": str(directory),
        "PYTHONPATH": os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")]),
    }
    command = [*wrapper, sys.executable, __file__, scenario.__name__, *arguments]
    result = subprocess.run(command, env=os.environ | paths, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def driver():
    return ctypes.CDLL("libcuda.so.1")


def variable(name):
    return ctypes.c_uint64.in_dll(driver(), f"simulated_{name}")


def address_of(rows):
    """It is the first member of the structure in a DLPack capsule."""
    pointer = ctypes.pythonapi.PyCapsule_GetPointer
    pointer.argtypes, pointer.restype = [ctypes.py_object, ctypes.c_char_p], ctypes.c_void_p
    capsule = rows.__dlpack__(stream=-1)
    return ctypes.c_void_p.from_address(pointer(capsule, b"dltensor")).value


def values_of(rows):
    assert rows.device == "cuda:0"
    size = int(np.prod(rows.shape)) * np.dtype(rows.dtype).itemsize
    return np.frombuffer(ctypes.string_at(address_of(rows), size), rows.dtype).reshape(rows.shape)


def error_of(work):
    try:
        work()
    except Exception as error:
        return error
    return None


class Feeder:
    """Passes the same `count` rows of 400 bytes through a stage on the GPU."""

    def __init__(self, count, gpu_direct=False):
        self.ids = np.arange(count)
        self.values = np.random.default_rng(0).integers(256, size=(count, 400), dtype=np.uint8)
        self.slots = seal(self.values, self.ids, 2)
        self._stage = _native.FedStage("uint8", 400, 0, gpu_direct)

    def compact(self, allocate=None):
        rows, self.torn = self._stage.compact((self.slots, "uint64"), self.ids, allocate)
        return ag.Rows(rows)


def batches_are_copied_from_their_pinned_pool(address=None):
    def upload(rows, by):
        copy = np.zeros_like(rows)
        done = by.upload(0, rows.ctypes.data, rows.nbytes, copy.ctypes.data, 7)
        assert np.array_equal(copy, rows) if done else not copy.any()
        return done

    def rows_of_a_new_graph():
        graph = ag.connect(address, "shm") if address else ag.Graph.from_edges(100, [], [])
        if not address:
            graph.set_features("x", np.random.default_rng(0).random((100, 64), np.float32))
        return graph, graph.get_features("x", np.arange(200_000) % 100)

    pinned, piece = variable("registered_bytes"), 32 << 20
    (graph, rows), first = rows_of_a_new_graph(), _native.PoolUploader()
    parts = rows, rows[150_000:], rows.copy()
    assert [upload(part, first) for part in parts] == [True, True, False]
    assert pinned.value == 2 * piece

    (_open, other_rows), second = rows_of_a_new_graph(), _native.PoolUploader()
    assert (upload(other_rows[:100], second), pinned.value) == (True, 3 * piece)
    del second
    assert pinned.value == 2 * piece  # It has unpinned only its own.
    del graph
    assert (upload(rows, first), pinned.value) == (False, 0)  # Its pool has been closed.

    variable("registered_capacity").value = piece
    assert [upload(other_rows, first), upload(other_rows[:100], first)] == [False, True]


def a_stage_checks_many_rows_in_few_launches():
    for gpu_direct in False, True:
        feeder, variable("launches").value = Feeder(100_000, gpu_direct), 0
        assert np.array_equal(values_of(feeder.compact()), feeder.values)
        assert variable("launches").value == 10
        feeder.slots[[5, 99_999], 3] ^= 1
        feeder.slots[7, 0] = UNWRITTEN
        assert "never arrived" in str(error_of(feeder.compact))
        feeder.slots[7] = 0
        assert not values_of(feeder.compact())[7].any()
        assert sorted(feeder.torn) == [5, 99_999]


def rows_go_to_the_callers_memory():
    feeder, made = Feeder(100), []

    def allocate(dtype, shape):
        made.append(np.empty(shape, dtype))
        return made[-1].ctypes.data

    feeder.compact(allocate)
    assert np.array_equal(made, [feeder.values])
    assert variable("pool_bytes").value == 0
    assert isinstance(error_of(lambda: feeder.compact(lambda *_: 1 / 0)), ZeroDivisionError)


def released_rows_wait_for_their_streams_within_a_bound():
    feeder, stream = Feeder(100_000), 7
    size, last_bytes = feeder.values.nbytes, np.zeros(40, np.uint8)
    for turn in range(40):
        rows = feeder.compact()
        rows.record_stream(stream)
        # This copy runs only when the pool waits for it. It crashes if the rows are freed first.
        words = last_bytes[turn:].ctypes.data, address_of(rows) + size - 1, 1, stream
        driver().cuMemcpyAsync(*map(ctypes.c_size_t, words))
        del rows
        assert variable("pool_bytes").value <= 2**30 + size
    assert feeder.values[-1, -1] != 0
    waited = 39 - 2**30 // size
    assert last_bytes.tolist() == [feeder.values[-1, -1]] * waited + [0] * (40 - waited)


def a_full_gpu_first_takes_back_released_rows():
    feeder = Feeder(1000)
    variable("pool_capacity").value = 2 * feeder.values.nbytes
    for _ in range(5):
        feeder.compact()
    held = [feeder.compact(), feeder.compact()]
    assert isinstance(error_of(feeder.compact), ag.LimitError)
    held.pop()
    assert np.array_equal(values_of(feeder.compact()), feeder.values)


def check_a_gather(client):
    """The daemon has 100 nodes, whose `x` counts up from 0 in rows of five."""
    ids = np.arange(12_000) % 100
    rows = values_of(client.gather(ids, device="cuda"))
    assert np.array_equal(rows, np.arange(500).reshape(100, 5)[ids])


def gpu_direct_is_given_up_when_writes_are_lost(address):
    logging.getLogger("aethergraph.rdma").addHandler(log := logging.handlers.BufferingHandler(9))
    client = ag.RdmaFeatureClient(address, gpu_direct=True)
    check_a_gather(client)
    assert client.path("cuda").gpu_direct
    assert client.stats.staging == "GPU memory, by nvidia-peermem"
    assert variable("launches").value == 1
    driver().simulated_lose_writes()
    for _ in range(2):
        check_a_gather(client)
    assert (client.path("cuda").gpu_direct, client.stats.staging) == (False, PINNED)
    (warning,) = log.buffer
    assert "never arrived in GPU memory" in warning.getMessage()
    assert ag.MetricsSnapshot().total("rdma_path_switches_total") == 1


def an_unknown_topology_and_little_locked_memory_still_work(address):
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (8 << 20, 8 << 20))
    client = ag.RdmaFeatureClient(address)
    check_a_gather(client)
    assert (client.path("cuda")[1:], client.stats.staging) == ((False, ""), PINNED)
    assert variable("launches").value > 1


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
