"""Ray's scenarios run where there is only loopback, so they get a pytest of their own."""

import sys
from pathlib import Path

import pytest
from support.loopback import run_on_loopback

pytestmark = pytest.mark.slow


def test_sampling_on_ray_data(tmp_path):
    scenarios = Path(__file__).with_name("ray_scenarios.py")
    run_on_loopback(sys.executable, "-m", "pytest", scenarios, f"--basetemp={tmp_path / 'inner'}")
