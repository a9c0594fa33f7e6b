"""Ray clusters of several nodes. They run where there is only loopback."""

import sys
from pathlib import Path

from support.loopback import run_on_loopback


def test_daemons_and_datasets_on_four_nodes(tmp_path):
    scenarios = Path(__file__).with_name("ray_cluster_scenarios.py")
    run_on_loopback(sys.executable, "-m", "pytest", scenarios, f"--basetemp={tmp_path / 'inner'}")
