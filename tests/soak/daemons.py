"""The soak's daemons: a primary that takes every kind of write, its follower, and two shards."""

import contextlib
import signal
import subprocess
import tempfile
from pathlib import Path

from support import eventually

import aethergraph as ag
from rigs.metrics import metric

from . import business, model

SHARDS = "shard 0", "shard 1"


@contextlib.contextmanager
def small_disk(size):
    """The soak has its own mounts, so nobody else sees it."""
    with tempfile.TemporaryDirectory() as disk:
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "soak", disk], check=True)
        try:
            yield Path(disk)
        finally:
            subprocess.run(["umount", "--lazy", disk], check=True)


class Daemons:
    """Each has a disk of its own, and keeps its addresses when it is restarted."""

    def __init__(self, stack):
        names = "primary", "follower", *SHARDS
        self.paths = {name: stack.enter_context(small_disk("256M")) / "graph" for name in names}
        self.running = {}
        self._flags = {}
        stack.callback(self.stop)

    def start(self, primary_flags):
        self._start("primary", primary_flags | business.RETAIN)
        follow = {"follow": self.running["primary"].address}
        self._start("follower", follow)
        for index, name in enumerate(SHARDS):
            self._start(name, follow | {"shard": f"{index}/{len(SHARDS)}"})

    def _start(self, name, flags):
        flags = {"metrics": "127.0.0.1:0", "lease-seconds": 3, "log-level": "warning"} | flags
        daemon = ag.Daemon(self.paths[name], *(f"--{key}={value}" for key, value in flags.items()))
        self.running[name] = daemon
        self._flags[name] = flags | {"listen": daemon.address}
        if "udp" in flags:
            self._flags[name]["udp"] = daemon.addresses["udp"]

    def addresses(self, *names):
        return [self.running[name].address for name in names]

    def kill(self, name):
        process = self.running[name].process
        process.kill()
        assert process.wait() == -signal.SIGKILL, f"the {name} had died"
        self._start(name, self._flags[name])

    def fill_the_disk(self):
        """The primary's. Reads must go on, and writes too after a restart."""
        primary, ballast = self.running["primary"], self.paths["primary"].with_name("ballast")

        def writes_have_stopped():
            with contextlib.suppress(OSError), ballast.open("ab", buffering=0) as file:
                while True:
                    file.write(bytes(1 << 20))
            return metric(primary, "store_failures_total") > 0

        eventually(writes_have_stopped, 120)
        with ag.connect(primary.address, "tcp").snapshot() as snapshot:
            model.check_graph(snapshot)
        ballast.unlink()
        assert primary.stop() == 0
        self._start("primary", self._flags["primary"])

    def await_copies(self):
        """Until they have all that the primary has now."""
        epoch = metric(self.running["primary"], "store_epoch")
        for daemon in self.running.values():
            eventually(lambda daemon=daemon: metric(daemon, "store_epoch") >= epoch, 120)

    def stop(self):
        """Returns the exit statuses. The primary is last, so that the others do not miss it."""
        return {name: daemon.stop() for name, daemon in reversed(self.running.items())}
