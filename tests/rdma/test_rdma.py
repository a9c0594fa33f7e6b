"""What needs no device; and all the rest, in one boot of a virtual machine that has one."""

import subprocess
import sys
import threading
from pathlib import Path

import pytest
import simulated_gpu
import torch
from support import random_graph, ring, run

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
from aethergraph.pytorch._device import Ahead, ToDevice
from aethergraph.pytorch._rdma_rows import defer_gathers
from rigs import soft_roce


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    """The directory of the simulated CUDA driver."""
    simulated_gpu.build(directory := tmp_path_factory.mktemp("driver"))
    return directory


@pytest.mark.parametrize(
    "scenario",
    [
        simulated_gpu.a_stage_checks_many_rows_in_few_launches,
        simulated_gpu.rows_go_to_the_callers_memory,
        simulated_gpu.released_rows_wait_for_their_streams_within_a_bound,
        simulated_gpu.a_full_gpu_first_takes_back_released_rows,
    ],
)
def test_on_a_simulated_gpu(driver, scenario):
    simulated_gpu.play(driver, scenario)


@pytest.mark.parametrize("shared", [False, True])
def test_pools_are_pinned_for_a_simulated_gpu(driver, serve, shared):
    address = [serve(random_graph(100, 100)).address] if shared else []
    simulated_gpu.play(driver, simulated_gpu.batches_are_copied_from_their_pinned_pool, *address)


@pytest.mark.slow
def test_gathers_on_soft_roce(tmp_path, driver, monkeypatch):
    if reason := soft_roce.unavailable():
        pytest.skip(f"Soft-RoCE: {reason}")
    monkeypatch.setenv("AETHERGRAPH_SIMULATED_DRIVER", str(driver))
    scenarios = Path(__file__).with_name("soft_roce_scenarios.py")
    flags = "-x", "-pno:cacheprovider", "--basetemp=/dev/shm/pytest"
    command = soft_roce.command(sys.executable, "-m", "pytest", scenarios, *flags, seconds=1500)
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_missing_device_is_a_start_up_error(tmp_path):
    result = run("aethergraphd", tmp_path / "new", "--listen=127.0.0.1:0", "--rdma=absent0")
    assert (result.returncode, result.stdout) == (1, "")
    assert "--rdma: there is no RDMA device" in result.stderr


@pytest.mark.parametrize(
    "setting",
    [
        {"traffic_class": 256},
        {"traffic_class": 2**40},
        {"service_level": 16},
        {"queue_pairs": 0},
        {"gpu_direct": "yes"},
    ],
)
def test_a_bad_setting_is_named(serve, setting):
    (name,) = setting
    with pytest.raises(ag.InvalidArgumentError, match=name.replace("_", ".")):
        ag.RdmaFeatureClient(serve(ring(3)).address, **setting)


def test_a_loader_gathers_on_its_copy_thread_and_each_error_keeps_its_turn():
    cpu, threads = torch.device("cpu"), set()

    class Client:
        def gather_tensor(self, ids, name, node_type, device):
            threads.add(threading.current_thread())
            return name, node_type, 6 // (ids - 3)

    def batch(number):
        if number == 2:
            raise KeyError(number)
        own = {"rdma:x": number}
        return defer_gathers(Client(), cpu, "user", own) | own

    batches = Ahead(map(batch, range(5)), ToDevice(cpu), learned=False)
    assert [next(batches), next(batches)] == [{"x": ("x", "user", rows)} for rows in (-2, -3)]
    for error in KeyError, ZeroDivisionError:
        with pytest.raises(error):
            next(batches)
    assert list(batches) == [{"x": ("x", "user", 6)}]
    assert threading.current_thread() not in threads


def test_a_daemon_without_the_flag_says_so(serve):
    address = serve(ring(3)).address
    with pytest.raises(ag.StateError, match="without --rdma"):
        NeighborLoader(ag.connect(address), [1], feature_source=f"rdma://{address}")
    with pytest.raises(ag.InvalidArgumentError, match="rdma://HOST:PORT"):
        NeighborLoader(ag.connect(address), [1], feature_source=address)
