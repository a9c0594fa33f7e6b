"""What a task does on each host before the daemons start there."""

from __future__ import annotations

import random
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from aethergraph.errors import InvalidArgumentError, UnavailableError

LOOPBACK = "127.0.0.1"

# Neither Ray's workers nor Linux's outgoing connections take these by default, so a daemon's port
# stays free while it restarts.
_PORTS = range(20_000, 30_000)
_CONNECT_SECONDS = 5


@dataclass(frozen=True)
class HostSetup:
    """The arguments of `serve` that `prepare_host` needs. They are the same for all hosts."""

    path: Path
    primaries: list[str]
    first_port: int | None
    on_loopback: bool


def prepare_host(setup: HostSetup, host: str, daemons: int) -> list[str]:
    """Returns an address for each of the host's daemons."""
    if setup.primaries:
        _check_reachable(setup.primaries)
        _make_room_for_copies(setup.path)
    host = LOOPBACK if setup.on_loopback else host
    if (first := setup.first_port) is None:
        ports: Sequence[int] = _free_ports(host, daemons)
    else:
        ports = range(first, first + daemons)
    return [f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for port in ports]


def _check_reachable(primaries: list[str]) -> None:
    """A follower would wait for its primary forever, even if the address is mistyped."""
    errors = []
    for address in primaries:
        host, _, port = address.rpartition(":")
        try:
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        except OSError as error:
            errors.append(f"{address}: {error}")
        else:
            return
    raise UnavailableError(f"cannot reach a daemon to follow at {'; '.join(errors)}")


def _make_room_for_copies(path: Path) -> None:
    if path.is_file() or (path / "MANIFEST").exists():
        raise InvalidArgumentError(
            f"with follow, the path is a directory for the daemons' own copies, but {path} is a "
            "file or a graph"
        )
    path.mkdir(parents=True, exist_ok=True)


def _free_ports(host: str, count: int) -> list[int]:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    free, reason = [], None
    # Two programs that seed Python's own generator alike would pick the same ports from it.
    for port in random.Random().sample(_PORTS, len(_PORTS)):
        try:
            with socket.socket(family) as probe:
                probe.bind((host, port))
        except OSError as error:
            reason = error
            continue
        free.append(port)
        if len(free) == count:
            return free
    raise UnavailableError(f"too few ports from {_PORTS[0]} to {_PORTS[-1]} are free: {reason}")
