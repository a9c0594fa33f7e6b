"""Writes by gRPC, UDP and Kafka under loaders, checkpoints, tags, purges, kills and a full disk.

In the first third the daemon is killed, and its disk filled. It then runs undisturbed but for
killed clients. In the last third every client must get on, and the daemon and a loader that is
never killed must hold about what they held in the second.
"""

import argparse
import contextlib
import itertools
import multiprocessing
import random
import signal
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from support import eventually

import aethergraph as ag
from rigs.kafka import MockCluster
from rigs.metrics import metric

from . import actors, business, model

# Beside a quarter more, for what merely varies. The receipts of writes take up to 8 MiB.
SLACK = {"MiB of disk": 4} | {
    f"{what} of the {whose}": slack
    for whose in ("daemon", "lasting loader")
    for what, slack in {"MiB of memory": 16, "threads": 12, "descriptors": 12}.items()
}
MORTAL, LASTING = ("shm", "tcp", "embedded"), "auto"  # The loaders, by their transport.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["soak.actors"])


class Soak:
    def __init__(self, disk, topic):
        self.disk, self.path, self.topic = disk, disk / "graph", topic
        self.done = Counter()
        self.random = random.Random(0)
        model.create(self.path)
        self.addresses = dict.fromkeys(["grpc", "udp"], "127.0.0.1:0")
        self.start_daemon()
        self.batches = {kind: PROCESSES.RawValue("q") for kind in (*MORTAL, LASTING)}
        self.loaders = {kind: self.start_loader(kind) for kind in self.batches}

    def start_daemon(self):
        flags = {
            "listen": self.addresses["grpc"],
            "udp": self.addresses["udp"],
            "kafka": self.topic,
        }
        flags |= {"metrics": "127.0.0.1:0", "lease-seconds": 3, "log-level": "warning"}
        flags |= business.RETAIN
        self.daemon = ag.Daemon(self.path, *(f"--{name}={value}" for name, value in flags.items()))
        self.addresses = self.daemon.addresses

    def start_loader(self, kind):
        arguments = self.daemon.address, self.path, kind, self.batches[kind]
        (loader := PROCESSES.Process(target=actors.load, args=arguments, daemon=True)).start()
        return loader

    def end_loader(self, kind):
        self.loaders[kind].kill()
        self.loaders[kind].join()
        assert self.loaders[kind].exitcode == -signal.SIGKILL, f"the loader by {kind} failed"

    def kill_a_client(self):
        self.end_loader(kind := self.random.choice(MORTAL))
        self.loaders[kind] = self.start_loader(kind)
        self.done["killed clients"] += 1

    def kill_the_daemon(self):
        self.daemon.process.kill()
        assert self.daemon.process.wait() == -signal.SIGKILL, "the daemon had died"
        self.start_daemon()
        self.done["killed daemons"] += 1

    def fill_the_disk(self):
        ballast = self.disk / "ballast"

        def writes_have_stopped():
            with contextlib.suppress(OSError), ballast.open("ab", buffering=0) as file:
                while True:
                    file.write(bytes(1 << 20))
            return metric(self.daemon, "store_failures_total") > 0

        eventually(writes_have_stopped)
        with ag.connect(self.daemon.address, "tcp").snapshot() as snapshot:
            model.check_graph(snapshot)
        ballast.unlink()
        assert self.daemon.stop() == 0
        self.start_daemon()
        self.done["full disks"] += 1

    def holdings(self):
        held = [psutil.disk_usage(str(self.disk)).used / 2**20]
        for process in map(psutil.Process, (self.daemon.process.pid, self.loaders[LASTING].pid)):
            memory = process.memory_info()
            held += (memory.rss - memory.shared) / 2**20, process.num_threads(), process.num_fds()
        return held

    def progress(self):
        calls = [self.done[name] for name in ("grpc", "business", "checkpoints", "tags", "audits")]
        return np.array(calls + [count.value for count in self.batches.values()])

    def disturb(self, seconds, troubles, running):
        """Each trouble at least once. Returns the medians of what was held meanwhile."""
        end, held = time.monotonic() + seconds, []
        for turn, trouble in enumerate(itertools.cycle(troubles)):
            if turn >= len(troubles) and time.monotonic() > end:
                break
            for _ in range(self.random.randint(5, 15)):
                time.sleep(0.1)
                held.append(self.holdings())
            for future in running:
                assert not future.done(), future.result()
            trouble()
        return dict(zip(SLACK, np.median(held, axis=0), strict=True))

    def run(self, cluster, seconds):
        address, stop = self.daemon.address, threading.Event()
        work = [
            (actors.write_by_grpc, address, "grpc"),
            (actors.write_by_grpc, address, "business"),
            (actors.tag_and_purge, address),
            (actors.write_by_kafka, cluster),
            (actors.write_by_udp, self.addresses["udp"]),
            (actors.checkpoint, address),
            (actors.audit, address, self.path),
        ]
        with ThreadPoolExecutor(len(work)) as pool:
            running = [pool.submit(*call, self.done, stop) for call in work]
            try:
                eventually(lambda: self.progress().all(), 120)
                troubles = [self.kill_the_daemon, self.fill_the_disk, self.kill_a_client]
                self.disturb(seconds / 3, troubles, running)
                early = self.disturb(seconds / 3, troubles[2:], running)
                before = self.progress()
                late = self.disturb(seconds / 3, troubles[2:], running)
                eventually(lambda: (self.progress() > before).all(), 120)
            finally:
                stop.set()
        for future in running:
            future.result()
        for kind in self.loaders:
            self.end_loader(kind)
        self.settle()
        for name, slack in SLACK.items():
            print(f"{name}: {early[name]:.1f}, then {late[name]:.1f}")
            assert late[name] <= 1.25 * early[name] + slack, f"{name}: no levelling off"

    def settle(self):
        graph = ag.connect(self.daemon.address, "tcp")
        eventually(lambda: graph.schema.node_types["kafka"].count >= self.done["kafka"], 60)
        eventually(lambda: graph.schema.edge_types[business.PINGS].count == 0)
        for gauge in "store_leases", "transport_shm_sessions":
            eventually(lambda gauge=gauge: metric(self.daemon, gauge) == 0)
        assert self.daemon.stop() == 0
        ledgers = model.check_graph(ag.Graph.load(self.path, validation="full"))
        for writer in "grpc", "kafka", "business":
            assert ledgers[writer] == self.done[writer], writer
        assert 0 < ledgers["udp"] <= self.done["udp"]
        self.done.update({f"batches by {kind}": one.value for kind, one in self.batches.items()})
        print(*(f"{name}: {count}" for name, count in self.done.items()), sep="\n")
        print(f"datagrams applied: {ledgers['udp']}")


def main():
    parser = argparse.ArgumentParser("./dev soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    seconds = 60 * parser.parse_args().minutes
    with contextlib.ExitStack() as stack:
        # This process has its own mounts, so nobody else sees this disk.
        disk = stack.enter_context(tempfile.TemporaryDirectory())
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128M", "soak", disk], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
        cluster = stack.enter_context(MockCluster())
        soak = Soak(Path(disk), cluster.create(actors.TOPIC))
        stack.callback(lambda: soak.daemon.stop())
        soak.run(cluster, seconds)


if __name__ == "__main__":
    main()
