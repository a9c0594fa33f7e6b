"""Daemons as the actors of a Ray cluster."""

from __future__ import annotations

import contextlib
import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from aethergraph import _arrays, daemon
from aethergraph._sizes import Size, parse_size
from aethergraph.errors import (
    ArgumentTypeError,
    DeadlineError,
    Error,
    InvalidArgumentError,
    UnavailableError,
)
from aethergraph.ray._hosts import LOOPBACK, HostSetup, prepare_host
from aethergraph.ray._placement import Node, live_nodes, place
from aethergraph.ray._supervisor import Supervisor

_MAX_PORT = 65_535
_MAX_DAEMONS = 4096
_MAX_FOLLOWERS = 256  # Of one primary.

_REFUSED_FLAGS = {
    "--cluster": "the daemons only read, so give the cluster's members as follow",
    "--follow": "give the address as follow",
    "--listen": "each daemon listens on its node's address, so give port",
    "--shard": "give their number as shards",
}
# With one of these, a daemon may listen beyond loopback.
_ACCESS_FLAGS = {"--config", "--insecure", "--tls-cert"}


@contextlib.contextmanager
def serve(
    path: str | os.PathLike[str],
    shards: int = 1,
    replicas: int = 1,
    *,
    follow: str | Sequence[str] | None = None,
    flags: Sequence[str] = (),
    port: int | None = None,
    num_cpus: float = 0,
    memory: Size | None = None,
    resources: Mapping[str, float] | None = None,
    timeout: float = 600.0,
) -> Iterator[list[str]]:
    """Runs read-only daemons across the Ray cluster, for the length of a `with` block.

    It gives their addresses, shard by shard, for `connect`. A daemon that dies comes back at the
    same address.

    Args:
        path: A graph that every node can read. With `follow`, a directory in which each daemon
            keeps its copy, on its own node.
        shards: The number of parts that the node features are split into.
        replicas: The daemons of each shard. They are on different nodes if there are enough.
        follow: The address of a primary to follow, or those of all the members of its cluster.
        flags: Further flags for each daemon. On several hosts they must secure it, or have
            "--insecure". Every node must have the files that they name.
        port: The first of the ports that the daemons of a host take. By default, free ones.
        num_cpus, memory, resources: What Ray reserves for each daemon.
        timeout: The seconds that the daemons may take to be ready.
    """
    shards = _arrays.count(shards, "shards", 1)
    replicas = _arrays.count(replicas, "replicas", 1)
    if shards * replicas > _MAX_DAEMONS:
        raise InvalidArgumentError(f"shards times replicas must be at most {_MAX_DAEMONS}")
    if port is not None and _arrays.count(port, "port", 1) > _MAX_PORT:
        raise InvalidArgumentError(f"port must be at most {_MAX_PORT}, not {port}")
    needs = _needs(num_cpus, memory, resources)
    primaries = _primaries(follow)
    if primaries and shards * replicas > _MAX_FOLLOWERS:
        raise InvalidArgumentError(
            f"with follow, shards times replicas must be at most {_MAX_FOLLOWERS}"
        )
    names = _names_of(flags)
    path = Path(path).absolute()
    common = [*flags, f"--follow={','.join(primaries)}" if primaries else "--read-only"]
    if "--metrics" not in names:
        common.append(f"--metrics={LOOPBACK}:0")

    if not ray.is_initialized():
        ray.init()
    deadline = time.monotonic() + timeout
    cluster = live_nodes()
    nodes = place(cluster, shards, replicas, needs)
    on_loopback = len({node.host for node in cluster}) == 1 and not names & _ACCESS_FLAGS
    addresses = _prepare_hosts(nodes, HostSetup(path, primaries, port, on_loopback), deadline)

    actor_class: Any = ray.remote(Supervisor)
    actors, starts = [], {}
    try:
        for index, (node, address) in enumerate(zip(nodes, addresses, strict=True)):
            shard, replica = divmod(index, replicas)
            name = (f"shard {shard}/{shards}" if shards > 1 else "the daemon") + f" at {address}"
            own_path = path / f"shard-{shard}-of-{shards}.{replica}" if primaries else path
            own_flags = [*common, f"--listen={address}"]
            if shards > 1:
                own_flags.append(f"--shard={shard}/{shards}")
            # The second thread lets `stop` interrupt a daemon that is still starting.
            actor = actor_class.options(
                max_restarts=-1, max_task_retries=-1, max_concurrency=2, **node.options(needs)
            ).remote(name, str(own_path), own_flags)
            actors.append((node, actor))
            starts[actor.failure.remote()] = name
        for call, failure in _results(starts, deadline):
            if failure is not None:
                raise UnavailableError(f"cannot start {starts[call]}: {failure}")
        yield addresses
    finally:
        _stop(actors)


def _needs(
    num_cpus: float, memory: Size | None, resources: Mapping[str, float] | None
) -> dict[str, float]:
    if built_in := {"CPU", "GPU", "memory"} & set(resources or ()):
        raise InvalidArgumentError(
            f"resources takes custom resources, not {min(built_in)!r}: use num_cpus and memory"
        )
    needs = {"CPU": num_cpus, "memory": parse_size(memory, "memory") or 0, **(resources or {})}
    for name, amount in needs.items():
        if not amount >= 0:
            raise InvalidArgumentError(f"a daemon cannot reserve {amount} of {name!r}")
    return {name: amount for name, amount in needs.items() if amount}


def _primaries(follow: str | Sequence[str] | None) -> list[str]:
    if follow is None:
        return []
    addresses = follow.split(",") if isinstance(follow, str) else list(follow)
    if not addresses or not all(address.rpartition(":")[2].isdecimal() for address in addresses):
        raise InvalidArgumentError(f"follow must be HOST:PORT or a list of them, not {follow!r}")
    return addresses


def _names_of(flags: Sequence[str]) -> set[str]:
    if isinstance(flags, str) or not all(isinstance(flag, str) for flag in flags):
        raise ArgumentTypeError(f"flags must be a list of strings, not {flags!r:.80}")
    names = {flag.partition("=")[0] for flag in flags}
    for name in sorted(names & _REFUSED_FLAGS.keys()):
        raise InvalidArgumentError(f"flags cannot have {name}: {_REFUSED_FLAGS[name]}")
    return names


def _prepare_hosts(nodes: list[Node], setup: HostSetup, deadline: float) -> list[str]:
    """Returns an address for each daemon. Ray's nodes may share a host, and so its ports."""
    task = ray.remote(prepare_host)
    counts = Counter(node.host for node in nodes)
    calls = {
        task.options(**node.options({})).remote(setup, host, counts[host]): host
        for host, node in {node.host: node for node in nodes}.items()
    }
    names = {call: f"the daemons on {host}" for call, host in calls.items()}
    addresses = {calls[call]: iter(free) for call, free in _results(names, deadline)}
    return [next(addresses[node.host]) for node in nodes]


def _results(calls: Mapping[Any, str], deadline: float) -> Iterator[tuple[Any, Any]]:
    """Each of Ray's calls with its result, as soon as it ends. `calls` says what each starts."""
    pending = list(calls)
    while pending:
        done, pending = ray.wait(pending, timeout=max(deadline - time.monotonic(), 0))
        if not done:
            late = ", ".join(calls[call] for call in pending)
            raise DeadlineError(
                f"the timeout ended while waiting for {late}; Ray's logs have what they printed"
            )
        try:
            result = ray.get(done[0])
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            kind = type(cause) if isinstance(cause, Error) else UnavailableError
            raise kind(f"cannot start {calls[done[0]]}: {cause}") from error
        yield done[0], result


def _stop(actors: list[tuple[Node, Any]]) -> None:
    if not actors or not ray.is_initialized():  # The actors ended with `ray.shutdown`.
        return
    try:
        # An actor whose host is gone would never answer.
        hosts = {node.host for node in live_nodes()}
        calls = [actor.stop.remote() for node, actor in actors if node.host in hosts]
        if calls:
            ray.wait(calls, num_returns=len(calls), timeout=daemon._STOP_SECONDS)
    finally:
        for _, actor in actors:
            ray.kill(actor)
