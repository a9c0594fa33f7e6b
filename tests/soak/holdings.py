"""What the lasting processes hold, and the verdict on whether that keeps rising.

Checkpoints and snapshots make a daemon's memory swing by tens of MiB within seconds. A leak lifts
both the least and the mean of many samples, whereas chance and the machine's load seldom do. So
the rise from the first half of the samples to the second is the smaller of those two rises.
"""

import math
from collections import defaultdict
from pathlib import Path

import numpy as np
import psutil

MIB = 2**20
MEMORY, DISK = "MiB of memory", "MiB of disk"


def allowed_rises(seconds, new_users, histories_are_full):
    """Between two halves of `seconds` each. The longer they are, the less is left to chance."""
    chance = max(2, 50 / math.sqrt(seconds))  # 16 MiB for 10 seconds, and 2 from 10 minutes on.
    filling = 0 if histories_are_full else seconds  # They take less than 1 MiB a second.
    # An erased user's number is not reused, so it keeps its place in indexes, columns and caches.
    # A disk may have three copies of those: the graph's, a tag's and a running checkpoint's.
    users = new_users * 48 / MIB
    return {
        MEMORY: chance + filling + users,
        DISK: chance + 3 * users,
        "mappings": 200,
        "threads": 8,
        "descriptors": 8,
    }


def rise(samples):
    early, late = np.array_split(samples, 2)
    return min(late.min() - early.min(), late.mean() - early.mean())


class Holdings:
    def __init__(self, pids, disks):
        """Both are by the process's name."""
        self._processes = {name: psutil.Process(pid) for name, pid in pids.items()}
        self._disks = disks
        self._samples = defaultdict(list)

    def sample(self):
        for name, process in self._processes.items():
            memory = process.memory_info()
            held = {
                MEMORY: (memory.rss - memory.shared) / MIB,
                "mappings": Path(f"/proc/{process.pid}/maps").read_bytes().count(b"\n"),
                "threads": process.num_threads(),
                "descriptors": process.num_fds(),
            }
            if name in self._disks:
                held[DISK] = psutil.disk_usage(str(self._disks[name])).used / MIB
            for what, amount in held.items():
                self._samples[what, name].append(amount)

    def judge(self, allowed):
        print(f"{'':26}{'the least in each sixth of the time':>48}{'rise':>10}{'allowed':>8}")
        rising = []
        for (what, name), samples in sorted(self._samples.items()):
            least = "".join(f"{min(sixth):8.1f}" for sixth in np.array_split(samples, 6))
            print(f"{what + ', ' + name:26}{least}{rise(samples):10.1f}{allowed[what]:8.1f}")
            if rise(samples) > allowed[what]:
                rising.append(f"{what} of the {name}")
        assert not rising, f"these keep rising: {'; '.join(rising)}"
