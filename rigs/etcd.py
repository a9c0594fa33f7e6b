"""A real etcd of one member, and clusters of daemons that use it."""

import contextlib
import shutil
import socket
import subprocess
import time
from pathlib import Path
from typing import Self

import aethergraph as ag


def unavailable() -> str | None:
    """Why it cannot run here."""
    return None if shutil.which("etcd") else "it needs etcd, from conda-forge or Debian"


def free_address() -> str:
    """An address on loopback that a program can listen on, and again after a restart."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


class Etcd:
    """It keeps its data in `directory`, so it can be stopped and started again.

    With `tls`, which are etcd's flags for that, it takes only TLS.
    """

    def __init__(self, directory: Path, address: str | None = None, *tls: str) -> None:
        self.address = address or free_address()
        url, peer = f"{'https' if tls else 'http'}://{self.address}", f"http://{free_address()}"
        self._command = [
            *("etcd", f"--data-dir={directory}", "--logger=zap", "--log-level=error", *tls),
            *(f"--listen-client-urls={url}", f"--advertise-client-urls={url}"),
            *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
            f"--initial-cluster=default={peer}",
        ]
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)
        host, port = self.address.split(":")
        deadline = time.monotonic() + 30
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), socket.create_connection((host, int(port)), 1):
                return
            time.sleep(0.05)
        self.stop()
        raise RuntimeError(f"this did not start: {' '.join(self._command)}")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


def primary_of(daemons: list[ag.Daemon], in_sync: int, seconds: float = 60) -> ag.Daemon:
    """Waits until one of the daemons takes writes with `in_sync` members in sync."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        for daemon in daemons:
            with contextlib.suppress(ag.UnavailableError, ag.DeadlineError):
                page = ag.connect(daemon.address, "tcp", timeout=2).metrics().to_prometheus()
                wanted = ("store_writable 1", f"replication_in_sync_members {in_sync}")
                if all(f"\naethergraph_{line}\n" in page for line in wanted):
                    return daemon
        time.sleep(0.05)
    raise TimeoutError(f"no primary has {in_sync} members in sync")
