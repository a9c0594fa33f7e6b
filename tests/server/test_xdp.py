"""AF_XDP's scenarios move their process to another network, so they get a pytest of their own."""

import sys
from pathlib import Path

import pytest
from support import run

from rigs import veth


def test_xdp_across_a_veth_pair(tmp_path):
    if reason := veth.unavailable():
        pytest.skip(f"AF_XDP: {reason}")
    scenarios = Path(__file__).with_name("xdp_scenarios.py")
    result = run(sys.executable, "-m", "pytest", scenarios, f"--basetemp={tmp_path / 'inner'}")
    assert result.returncode == 0, result.stdout + result.stderr
