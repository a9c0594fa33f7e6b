"""Runs aethergraphd as a child process, or in place of this one."""

import os
import signal
import subprocess
import sys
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
        command = [_program(), *listen, *flags, "--", os.fspath(path)]
        # The reason comes by stdout, so the log needs no pipe that could fill up or be lost.
        env = os.environ | {"AETHERGRAPH_PRINT_FAILURE": "1"}
        if (trace := tracing.handoff()) is not None:
            env["TRACEPARENT"] = trace.parent
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, errors="replace", env=env
        )
        assert self.process.stdout is not None
        try:
            with self.process.stdout as output:
                line = output.readline()
                words = line.split()
                if words[:1] != ["ready"]:
                    printed = line + output.read()
                    raise UnavailableError(_describe_exit(self.process.wait(), printed))
        except BaseException:
            self.stop()
            raise
        self.addresses = dict(word.split("=", 1) for word in words[1:])
        self.address = self.addresses["grpc"]

    def stop(self) -> int:
        """Asks the daemon to stop, waits, and returns its exit status."""
        self.process.terminate()
        try:
            return self.process.wait(_STOP_SECONDS)
        finally:
            self.process.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


def main() -> NoReturn:
    """The wheel's `aethergraphd` command. It replaces this process, so that signals reach it."""
    os.execvp(_program(), ["aethergraphd", *sys.argv[1:]])
