"""Runs aethergraphd as a child process, or in place of this one."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn, Self

from aethergraph import tracing
from aethergraph.errors import UnavailableError

_STOP_SECONDS = 30


def _program() -> str:
    bundled = Path(__file__).with_name("bin") / "aethergraphd"  # In a wheel.
    return str(bundled) if bundled.exists() else "aethergraphd"


def _describe_exit(status: int, output: str) -> str:
    """Says why a daemon did not start, given its exit status and what it printed."""
    if status < 0:
        return f"aethergraphd exited with status {status}: {signal.strsignal(-status)}"
    reason = output.removeprefix("failed").rstrip() if output.startswith("failed") else ""
    return f"aethergraphd exited with status {status}{reason}"


def _launch(
    path: str | os.PathLike[str], flags: Sequence[str], launcher: Sequence[str] = ()
) -> subprocess.Popen[str]:
    """`launcher` is a command that replaces itself with the one that follows it."""
    command = [*launcher, _program(), *flags, "--", os.fspath(path)]
    # The reason comes by stdout, so the log needs no pipe that could fill up or be lost.
    env = os.environ | {"AETHERGRAPH_PRINT_FAILURE": "1"}
    if (trace := tracing.handoff()) is not None:
        env["TRACEPARENT"] = trace.parent
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, errors="replace", env=env)


def _await_addresses(process: subprocess.Popen[str]) -> dict[str, str]:
    """Waits until a daemon serves, and returns its addresses by name."""
    assert process.stdout is not None
    with process.stdout as output:
        line = output.readline()
        words = line.split()
        if words[:1] != ["ready"]:
            printed = line + output.read()
            raise UnavailableError(_describe_exit(process.wait(), printed))
    return dict(word.split("=", 1) for word in words[1:])


def _stop(process: subprocess.Popen[str]) -> int:
    process.terminate()
    try:
        return process.wait(_STOP_SECONDS)
    finally:
        process.kill()


class Daemon:
    """A daemon on free loopback ports, for scripts and tests. Use it in a `with` block.

    The daemon logs to this process's standard error. If it cannot start, the constructor raises
    `UnavailableError` with the daemon's reason.

    Attributes:
        address: The gRPC address, to pass to `connect`.
        addresses: All the addresses that it listens on, by names such as "grpc" and "metrics".
    """

    def __init__(self, path: str | os.PathLike[str], *flags: str) -> None:
        listen = (
            ()
            if any(flag.startswith("--listen") for flag in flags)
            else ("--listen", "127.0.0.1:0")
        )
        self.process = _launch(path, [*listen, *flags])
        try:
            self.addresses = _await_addresses(self.process)
        except BaseException:
            self.stop()
            raise
        self.address = self.addresses["grpc"]

    def stop(self) -> int:
        """Asks the daemon to stop, waits, and returns its exit status."""
        return _stop(self.process)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


def main() -> NoReturn:
    """The wheel's `aethergraphd` command. It replaces this process, so that signals reach it."""
    os.execvp(_program(), ["aethergraphd", *sys.argv[1:]])
