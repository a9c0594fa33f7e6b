"""Ray clusters of several nodes. They run where there is only loopback."""

import re
import sys
from pathlib import Path

from support import ROOT
from support.loopback import run_on_loopback


def test_daemons_and_datasets_on_four_nodes(tmp_path):
    scenarios = Path(__file__).with_name("ray_cluster_scenarios.py")
    run_on_loopback(sys.executable, "-m", "pytest", scenarios, f"--basetemp={tmp_path / 'inner'}")


def test_the_example_learns_from_four_shards():
    output = run_on_loopback(sys.executable, ROOT / "examples/ray_shards.py", "--epochs=1")
    accuracy, addresses = re.search(r"test accuracy (\S+), from (.*)", output).groups()
    assert float(accuracy) > 0.8
    assert len({address.partition(":")[0] for address in addresses.split()}) == 4
