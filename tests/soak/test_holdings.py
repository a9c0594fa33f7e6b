"""The soak's verdict tells a leak from the swings of a healthy daemon."""

import mmap
import os

import numpy as np
import pytest

from .holdings import MEMORY, MIB, Holdings, allowed_rises, rise

IN_AN_HOUR = allowed_rises(seconds=1200, new_users=24_000, histories_are_full=True)


def test_an_hour_passes_with_swings_but_not_with_4_mib_more_every_20_minutes():
    swings = 80 + np.random.default_rng(0).choice([0, 4, 8, 30], 12_000)
    assert rise(swings) < IN_AN_HOUR[MEMORY] < rise(swings + np.linspace(0, 8, len(swings)))


def test_the_verdict_names_a_process_that_leaks():
    holdings, kept = Holdings({"test": os.getpid()}, disks={}), []
    for _ in range(12):
        kept.append(mmap.mmap(-1, 2 * MIB, mmap.MAP_PRIVATE))
        kept[-1].write(bytes(2 * MIB))
        holdings.sample()
    with pytest.raises(AssertionError, match="keep rising: MiB of memory of the test"):
        holdings.judge(IN_AN_HOUR)
