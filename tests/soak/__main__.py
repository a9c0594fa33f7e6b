"""Everything at once, against a model: every way to write and to read, with failures.

In the first third, each kind of daemon is killed and the primary's disk is filled. After that only
trainers are killed. Every part must still get on in the last third, and no lasting process may
hold more and more.
"""

import argparse
import contextlib
import itertools
import multiprocessing.forkserver
import os
import random
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from support import eventually

import aethergraph as ag
from rigs import soft_roce, veth
from rigs.kafka import MockCluster
from rigs.metrics import metric

from . import auditors, business, histories, model, writers
from .daemons import SHARDS, Daemons
from .holdings import Holdings, allowed_rises
from .parts import Parts
from .trainers import LASTING, Trainers

XDP_PORT, DATAGRAM_KEY = 7000, "a key that only the soak ever uses"
PATIENCE = 300  # In seconds. An emulated machine needs that many.


class Soak:
    def __init__(self, stack, parts, seconds):
        self.parts, self.seconds = parts, seconds
        self.is_brief = seconds <= 60  # Then there is no time to fill the histories.
        self.sent, self.survived = Counter(), Counter()
        self.random = random.Random(0)
        # This moves the thread to another network, so it comes before any socket is made.
        self.veth = veth.VethPair() if "xdp" in parts else None
        multiprocessing.forkserver.ensure_running()  # It imports torch meanwhile.
        self.kafka = stack.enter_context(MockCluster())
        self.daemons = Daemons(stack)
        self.path = self.daemons.paths["primary"]
        graph = model.create()
        if not self.is_brief:
            histories.fill_receipts(graph)
        graph.save(self.path)
        self.daemons.start(self.primary_flags())
        self.daemons.await_copies()
        self.trainers = Trainers(self.daemons, parts)
        self.actors = []

    @property
    def primary(self):
        return self.daemons.running["primary"]

    def primary_flags(self):
        (key := self.path.with_name("key")).write_text(DATAGRAM_KEY)
        flags = {"kafka": self.kafka.create(writers.TOPIC), "event-ids": "own"}
        flags |= {"udp": "127.0.0.1:0", "datagram-key-file": key}
        if "xdp" in self.parts:
            flags["xdp"] = f"{veth.INTERFACE}:{XDP_PORT}"
        if "rdma" in self.parts:
            flags |= {"rdma": "auto", "rdma-attribute": "x"}
        return flags

    def jobs(self):
        """Each is a function of the event that stops it."""
        address, parts, sent = self.primary.address, self.parts, self.sent
        yield partial(writers.by_grpc, address, "grpc", sent)
        yield partial(writers.by_grpc, address, "business", sent)
        yield partial(writers.by_kafka, self.kafka, parts, sent)
        sender = ag.EventSender(self.primary.addresses["udp"], key=DATAGRAM_KEY)
        yield partial(writers.by_datagrams, sender, "udp", sent)
        if "xdp" in parts:
            with self.veth.sending():
                sender = ag.EventSender(f"{veth.RECEIVER}:{XDP_PORT}", key=DATAGRAM_KEY)
            yield partial(writers.by_datagrams, sender, "xdp", sent)
        yield partial(auditors.audit, self.daemons, parts, sent)
        yield partial(auditors.checkpoint, address, parts)
        yield partial(auditors.tag_and_purge, address, self.path, parts, sent)
        if "rdma" in parts:
            yield partial(auditors.gather_by_rdma, address, parts, sent)

    def pause(self):
        time.sleep(0.2)
        self.trainers.check_alive()
        for actor in self.actors:
            assert not actor.done(), actor.result()

    def await_work_since(self, counts):
        deadline = time.monotonic() + PATIENCE
        while idle := self.parts.idle_since(counts):
            assert time.monotonic() < deadline, f"no checked work was done by: {'; '.join(idle)}"
            self.pause()

    def disturb(self, troubles, meanwhile=lambda: None):
        """For a third of the time. Each trouble happens at least once."""
        end = time.monotonic() + self.seconds / 3
        for turn, (name, trouble) in enumerate(itertools.cycle(troubles.items())):
            if turn >= len(troubles) and time.monotonic() > end:
                return
            for _ in range(self.random.randint(3, 12)):
                self.pause()
                meanwhile()
            trouble()
            self.survived[name] += 1

    def go_through_thirds(self):
        """Returns what the lasting processes held in the last two, and how far that may rise."""
        daemons, trainers = self.daemons, self.trainers
        mild = {
            f"kills of the {name}": partial(trainers.kill, name)
            for name in trainers.running
            if name != LASTING
        }
        severe = {
            "kills of the primary": partial(daemons.kill, "primary"),
            "kills of the follower": partial(daemons.kill, "follower"),
            "full disks": daemons.fill_the_disk,
            "kills of a shard": lambda: daemons.kill(self.random.choice(SHARDS)),
        }
        self.await_work_since(dict.fromkeys(self.parts.counts(), 0))
        self.disturb(severe | mild)
        daemons.await_copies()
        if not self.is_brief:
            histories.fill_journals(daemons)
            histories.await_ordinary_frames(
                self.primary, lambda: self.await_work_since({"grpc": self.parts["grpc"]})
            )

        pids = {name: daemon.process.pid for name, daemon in daemons.running.items()}
        holdings = Holdings(pids | {LASTING: trainers.running[LASTING].pid}, daemons.paths)
        self.disturb(mild, holdings.sample)
        before = self.parts.counts()
        self.disturb(mild, holdings.sample)
        new_users = self.parts["external ids"] - before["external ids"]
        self.await_work_since(before)
        return holdings, allowed_rises(self.seconds / 3, new_users, not self.is_brief)

    def check_the_end(self):
        """With all clients gone, every copy has every write, and nothing of those clients."""
        graph = ag.connect(self.primary.address, "tcp")
        eventually(lambda: graph.schema.node_types["kafka"].count >= self.sent["kafka"], PATIENCE)
        eventually(lambda: graph.schema.edge_types[business.PINGS].count == 0, PATIENCE)
        if "xdp" in self.parts:
            received = partial(metric, self.primary, "ingest_received_total", source="xdp")
            assert received() > received(queue="socket"), "no datagram came by AF_XDP"
        for name in graph.tags:
            graph.drop_tag(name)
        graph.checkpoint(purge=True)
        self.daemons.await_copies()
        kept = set(range(1, self.sent["business"] + 1)[-business.KEPT_USERS :])
        for name, daemon in self.daemons.running.items():
            path = self.daemons.paths[name]
            eventually(lambda path=path: business.users_in_files(path) == kept, PATIENCE)
            for gauge in "store_leases", "transport_shm_sessions":
                eventually(lambda at=(daemon, gauge): metric(*at) == 0, PATIENCE)
        with ag.connect(self.daemons.addresses(*SHARDS), "tcp").snapshot() as snapshot:
            ledgers = model.check_graph(snapshot)
        assert set(self.daemons.stop().values()) == {0}
        for name in "primary", "follower":
            stored = ag.Graph.load(self.daemons.paths[name], validation="full")
            assert model.check_graph(stored) == ledgers, f"the {name} differs from the shards"
        for writer, count in ledgers.items():
            lossy = writer in model.LOSSY
            assert count <= self.sent[writer] if lossy else count == self.sent[writer], writer

    def run(self):
        stop, jobs = threading.Event(), list(self.jobs())
        with ThreadPoolExecutor(len(jobs)) as pool:
            self.actors = [pool.submit(job, stop) for job in jobs]
            try:
                holdings, allowed = self.go_through_thirds()
            finally:
                stop.set()
                self.parts.report()
        for actor in self.actors:
            actor.result()
        self.trainers.stop()
        self.check_the_end()
        print(*(f"{count} {name}" for name, count in self.survived.items()), sep="; ")
        holdings.judge(allowed)


def main():
    parser = argparse.ArgumentParser("./dev soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    rdma = parser.add_mutually_exclusive_group()
    rdma.add_argument("--soft-roce", action="store_true", help="run in an emulated machine")
    rdma.add_argument("--without-rdma", action="store_true", help="run AF_XDP in its place")
    arguments = parser.parse_args()
    if (seconds := 60 * arguments.minutes) <= 0:
        parser.error("--minutes must be above 0")
    if arguments.soft_roce:
        if reason := soft_roce.unavailable():
            sys.exit(f"--soft-roce: {reason}")
        inner = sys.executable, "-u", "-m", "soak", f"--minutes={arguments.minutes}"
        os.execvp("env", soft_roce.command(*inner, seconds=int(seconds) + 6 * PATIENCE))
    with contextlib.ExitStack() as stack:
        Soak(stack, Parts(arguments.without_rdma), seconds).run()


if __name__ == "__main__":
    main()
