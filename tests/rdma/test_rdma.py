"""What needs no device; and all the rest, in one boot of a virtual machine that has one."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import ring, run

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
from rigs import soft_roce


def test_gathers_on_soft_roce(tmp_path):
    if reason := soft_roce.unavailable():
        pytest.skip(f"Soft-RoCE: {reason}")
    scenarios = Path(__file__).with_name("soft_roce_scenarios.py")
    flags = "-x", "-pno:cacheprovider", "--basetemp=/dev/shm/pytest"
    command = soft_roce.command(sys.executable, "-m", "pytest", scenarios, *flags, seconds=1500)
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_missing_device_is_a_start_up_error(tmp_path):
    result = run("aethergraphd", tmp_path / "new", "--listen=127.0.0.1:0", "--rdma=absent0")
    assert (result.returncode, result.stdout) == (1, "")
    assert "--rdma: there is no RDMA device" in result.stderr


def test_a_daemon_without_the_flag_says_so(serve):
    address = serve(ring(3)).address
    with pytest.raises(ag.StateError, match="without --rdma"):
        NeighborLoader(ag.connect(address), [1], feature_source=f"rdma://{address}")
    with pytest.raises(ag.InvalidArgumentError, match="rdma://HOST:PORT"):
        NeighborLoader(ag.connect(address), [1], feature_source=address)
