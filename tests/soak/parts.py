"""The parts of the soak: which of them can run here, and how much checked work each has done."""

import multiprocessing
from pathlib import Path

from rigs import veth

# What counts as the checked work of each part.
WORK = {
    "grpc": "steps found in the graph",
    "kafka": "steps found in the graph",
    "udp": "steps found in the graph",
    "xdp": "steps found in the graph",
    "external ids": "users found in the graph",
    "expiry": "edges found to have expired",
    "erasure": "purges after which no file had an erased user",
    "checkpoints": "made between audits",
    "tags": "audits",
    "primary": "audits",
    "files": "audits",
    "follower": "audits",
    "shards": "audits",
    "rdma": "rows read from the daemon's memory",
    "loader by shm": "batches",
    "loader by tcp": "batches",
    "loader, embedded": "batches",
    "loader, reconnecting": "batches",
    "loader from the follower": "batches",
    "loader from shards": "batches",
    "cache": "rows that were hits",
    "cache over shards": "rows that were hits",
    "cache over rdma": "rows that were hits",
}
NEEDS_RDMA = "rdma", "cache over rdma"


def why_not_rdma():
    ports = Path("/sys/class/infiniband").glob("*/ports/*/state")
    if not any("ACTIVE" in state.read_text() for state in ports):
        return "no RDMA device has an active port; --soft-roce boots a machine that has one"
    return None


def why_not_xdp():
    if Path("/proc/self/uid_map").read_text().split() != ["0", "0", str(2**32 - 1)]:
        return "it needs the host's own root"
    return veth.unavailable()


class Parts:
    """The soak's processes share the counts."""

    def __init__(self, without_rdma):
        self.off = {}  # The reasons, by part.
        if reason := "--without-rdma was given" if without_rdma else why_not_rdma():
            self.off |= dict.fromkeys(NEEDS_RDMA, reason)
        if reason := why_not_xdp():
            self.off["xdp"] = reason
        elif "rdma" in self:
            self.off["xdp"] = "its network namespace would hide the RDMA device; see --without-rdma"
        self._counts = {part: multiprocessing.RawValue("q") for part in WORK if part in self}

    def __contains__(self, part):
        return part not in self.off

    def __getitem__(self, part):
        return self._counts[part].value

    def add(self, part, amount=1):
        self._counts[part].value += amount

    def reach(self, part, total):
        if part in self:
            self._counts[part].value = max(self[part], total)

    def counts(self):
        return {part: self[part] for part in self._counts}

    def idle_since(self, counts):
        return [part for part, count in counts.items() if self[part] <= count]

    def report(self):
        for part, work in WORK.items():
            said = f"{self[part]:,} {work}" if part in self else f"DID NOT RUN: {self.off[part]}"
            print(f"{part:26}{said}")
