"""Puts a cluster through seeded faults while clients write and read, and then checks their history.

Run it inside `rigs.loopback`: faults.py DIRECTORY [--seed N] [--rounds N]
"""

import argparse
import contextlib
import itertools
import random
import signal
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
from history import History, Read, Write

import aethergraph as ag
from rigs import hosts
from rigs.etcd import Etcd, primary_of

LEASE = 2
AWAY = ag.UnavailableError, ag.DeadlineError


class Member:
    """A daemon with a host and a small disk of its own."""

    def __init__(self, number, directory, etcd_address):
        self.host = hosts.Host(number)
        self.address = f"{self.host.address}:50051"
        self.disk = directory / f"disk-{number}"
        self.disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=96m", "disk", self.disk], check=True)
        self.path = self.disk / "graph"
        self._flags = [
            *(f"--listen={self.address}", "--insecure", "--metrics=off", "--log-level=warning"),
            *(f"--cluster={etcd_address}/faults", f"--cluster-lease={LEASE}"),
            # Checkpoints are frequent, and a member that is away for long must copy afresh.
            *("--checkpoint-size=64K", "--keep-log=256K"),
        ]

    def start(self):
        with self.host.entered():
            self.daemon = ag.Daemon(self.path, *self._flags)

    def kill(self):
        self.daemon.process.kill()
        self.daemon.process.wait()


class Faults:
    """Each method that starts with `with_` keeps a fault in place for the length of its block."""

    def __init__(self, members, etcd, etcd_host):
        self.members, self.etcd, self.etcd_host = members, etcd, etcd_host

    def peers_of(self, victim):
        return [member.host for member in self.members if member is not victim]

    @contextlib.contextmanager
    def cut(self, victim, others, incoming=True, outgoing=True):
        for other in others:
            if incoming:
                victim.host.ignore(other.address)
            if outgoing:
                other.ignore(victim.host.address)
        yield
        for host in victim.host, *others:
            host.heal()

    @contextlib.contextmanager
    def with_a_kill(self, victim):
        victim.kill()
        yield
        victim.start()

    @contextlib.contextmanager
    def with_all_killed(self, _):
        for member in self.members:
            member.kill()
        yield
        for member in self.members:
            member.start()

    @contextlib.contextmanager
    def with_a_pause(self, victim):
        victim.daemon.process.send_signal(signal.SIGSTOP)
        yield
        victim.daemon.process.send_signal(signal.SIGCONT)

    @contextlib.contextmanager
    def with_a_full_disk(self, victim):
        with contextlib.suppress(OSError), (victim.disk / "ballast").open("wb", 0) as ballast:
            for _ in range(100):
                ballast.write(bytes(1 << 20))
        yield
        (victim.disk / "ballast").unlink()
        victim.kill()  # Writes stay stopped until a restart.
        victim.start()

    @contextlib.contextmanager
    def with_etcd_killed(self, _):
        self.etcd.stop()
        yield
        with self.etcd_host.entered():
            self.etcd.start()

    def with_only_clients(self, victim):
        return self.cut(victim, [*self.peers_of(victim), self.etcd_host])

    def with_no_peers(self, victim):
        return self.cut(victim, self.peers_of(victim))

    def with_no_etcd(self, victim):
        return self.cut(victim, [self.etcd_host])

    def with_no_answers_from_etcd(self, victim):
        return self.cut(victim, [self.etcd_host], outgoing=False)

    def with_one_peer_deaf(self, victim):
        return self.cut(victim, self.peers_of(victim)[:1], incoming=False)

    @contextlib.contextmanager
    def with_no_clients(self, victim):
        victim.host.ignore(hosts.CLIENT)
        yield
        victim.host.heal()


class Clients(contextlib.ExitStack):
    """Threads that write and read, each on one connection, until the block ends.

    Two go to the whole cluster. The others go to one member each, so they also write to a primary
    that has been deposed, and read from members that are cut off.
    """

    def __init__(self, addresses, seed):
        super().__init__()
        self.history, self.errors, self._stop = History(), [], threading.Event()
        routes = {"all-1": addresses, "all-2": addresses} | {one: one for one in addresses}
        for number, (name, route) in enumerate(routes.items()):
            graph = ag.connect(route, timeout=30 if route is addresses else 3)
            calls = self.history.calls[name] = []
            numbers = random.Random(f"{seed}/{number}")
            thread = threading.Thread(target=self._work, args=(graph, calls, numbers))
            thread.start()
            self.callback(thread.join)
            self.callback(self._stop.set)

    def _work(self, graph, calls, numbers):
        try:
            while not self._stop.wait(0.005):
                self._write(graph, calls, numbers.getrandbits(40))
                with contextlib.suppress(*AWAY):
                    calls.append(Read(*graph.get_features("x", [0])[0].tolist()))
        except Exception as error:
            self.errors.append(repr(error))

    @staticmethod
    def _write(graph, calls, value):
        epoch = None
        with contextlib.suppress(*AWAY, ag.StateError, ag.LimitError):
            with graph.transaction() as writes:
                writes.insert_edges([0], [1], timestamps=[value])
                writes.update_features("x", [0], [[1, value]], op="add")
            epoch = writes.epoch
        calls.append(Write(value, epoch))


def applied_in(graph):
    with graph.snapshot() as snapshot:
        return snapshot.get_features("time", np.arange(snapshot.num_edges)).tolist()


def final_contents(members):
    """What each member has applied, once they agree or half a minute has passed.

    A deposed primary that was cut off last needs some seconds to find the new one.
    """
    deadline = time.monotonic() + 30
    while True:
        time.sleep(1)
        ends = [applied_in(ag.connect(member.address)) for member in members]
        if ends == ends[:1] * len(ends) or time.monotonic() > deadline:
            return ends
        print("the members have", *map(len, ends), "writes", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=12)
    arguments = parser.parse_args()
    numbers = random.Random(arguments.seed)

    hosts.make_switch()
    etcd_host = hosts.Host(100)
    with etcd_host.entered():
        etcd = Etcd(arguments.directory / "etcd", f"{etcd_host.address}:2379")
    members = [Member(number, arguments.directory, etcd.address) for number in (1, 2, 3)]
    graph = ag.Graph.from_edges(2, [], [], timestamps=[])
    graph.set_features("x", np.zeros((2, 2), np.int64))
    graph.save(members[0].path)
    for member in members:
        member.start()

    def healthy_primary():
        leading = primary_of([member.daemon for member in members], in_sync=3)
        return next(member for member in members if member.daemon is leading)

    faults = Faults(members, etcd, etcd_host)
    names = [name for name in dir(faults) if name.startswith("with_")]
    numbers.shuffle(names)
    healthy_primary()
    with Clients([member.address for member in members], arguments.seed) as clients:
        for name in itertools.islice(itertools.cycle(names), arguments.rounds):
            primary = healthy_primary()
            victim = primary if numbers.random() < 0.75 else numbers.choice(members)
            print(name, victim.address, "(the primary)" * (victim is primary), flush=True)
            with getattr(faults, name)(victim):
                time.sleep(numbers.uniform(1.5, 3) * LEASE)
                # A second fault often comes before the cluster has recovered from the first.
                if name != "with_all_killed" and numbers.random() < 0.3:
                    other = numbers.choice([m for m in members if m is not victim])
                    with faults.with_a_pause(other):
                        time.sleep(numbers.uniform(0.5, 2) * LEASE)
        healthy_primary()
        time.sleep(1)

    ends = final_contents(members)
    broken = [*clients.errors, *clients.history.violations(ends[0])]
    if ends != ends[:1] * len(ends):
        broken.insert(0, f"the members differ in the end, with {list(map(len, ends))} writes")
    writes, reads = clients.history.count(Write), clients.history.count(Read)
    term = ag.connect(members[0].address).role().term
    if broken or min(writes, reads) < 100 or term < 2:
        raise SystemExit("\n".join([f"{writes} writes, {reads} reads, {term} terms", *broken[:20]]))
    print(f"every promise held, in {writes} writes, {reads} reads and {term} terms")


if __name__ == "__main__":
    main()
