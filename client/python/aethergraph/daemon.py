"""Runs aethergraphd as a child process, or in place of this one."""

import os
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


class Daemon:
    """A daemon on free loopback ports, for scripts and tests. Use it in a `with` block.

    Attributes:
        address: For `connect`.
        addresses: Everything that it listens on, such as "grpc" and "metrics".
    """

    def __init__(self, path: str | os.PathLike[str], *flags: str) -> None:
        listen = (
            ()
            if any(flag.startswith("--listen") for flag in flags)
            else ("--listen", "127.0.0.1:0")
        )
        command = [_program(), *listen, *flags, "--", os.fspath(path)]
        trace = tracing.handoff()
        env = None if trace is None else os.environ | {"TRACEPARENT": trace.parent}
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env)
        assert self.process.stdout is not None
        try:
            with self.process.stdout as output:
                words = output.readline().split()
            if words[:1] != ["ready"]:
                raise UnavailableError(f"aethergraphd exited with status {self.process.wait()}")
        except BaseException:
            self.stop()
            raise
        self.addresses = dict(word.split("=", 1) for word in words[1:])
        self.address = self.addresses["grpc"]

    def stop(self) -> int:
        """Asks it to stop, waits, and returns its exit status."""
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
