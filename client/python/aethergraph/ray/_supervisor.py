"""The actor that keeps one daemon running. Ray in turn restarts the actor, with its arguments."""

from __future__ import annotations

import contextlib
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from aethergraph import daemon
from aethergraph.errors import UnavailableError

# The seconds between starts. They double for as long as the daemon fails to start.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0

_log = logging.getLogger(__name__)


class Supervisor:
    """One thread starts every daemon, because a daemon dies with the thread that started it."""

    def __init__(self, name: str, path: str, flags: Sequence[str]) -> None:
        self._name, self._path, self._flags = name, path, flags
        self._first_failure = Future[str | None]()
        self._stopping = threading.Event()
        self._lock = threading.Lock()  # No process starts once `stop` has looked for one.
        self._process: subprocess.Popen[str] | None = None
        threading.Thread(target=self._keep_running, daemon=True).start()

    def failure(self) -> str | None:
        """Waits until the daemon is ready for the first time, or returns why it did not start."""
        return self._first_failure.result()

    def stop(self) -> None:
        """Returns once the daemon has exited."""
        with self._lock:
            self._stopping.set()
        if self._process is not None:
            daemon._stop(self._process)

    def _keep_running(self) -> None:
        pause = _SHORTEST_PAUSE
        while True:
            try:
                process = self._start()
            except (OSError, ValueError) as error:
                reason, pause = str(error), min(2 * pause, _LONGEST_PAUSE)
                self._report(reason)
            else:
                self._report(None)
                reason, pause = daemon._describe_exit(process.wait(), ""), _SHORTEST_PAUSE
            if self._stopping.wait(pause):
                return
            _log.warning("starting %s again, because %s", self._name, reason)

    def _report(self, failure: str | None) -> None:
        if not self._first_failure.done():
            self._first_failure.set_result(failure)

    def _start(self) -> subprocess.Popen[str]:
        with self._lock:
            if self._stopping.is_set():
                raise UnavailableError("it was stopped")
            process = self._process = daemon._launch(self._path, self._flags, _launcher())
        metrics = daemon._await_addresses(process).get("metrics")
        # A follower serves before it has caught up.
        while metrics is not None and not _is_ready(metrics):
            with contextlib.suppress(subprocess.TimeoutExpired):
                raise UnavailableError(daemon._describe_exit(process.wait(_SHORTEST_PAUSE), ""))
        return process


def _launcher() -> list[str]:
    script = Path(__file__).with_name("_die_with_parent.py")
    return [sys.executable, "-I", "-S", str(script), str(os.getpid())]


def _is_ready(metrics_address: str) -> bool:
    with contextlib.closing(HTTPConnection(metrics_address, timeout=10)) as connection:
        try:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == HTTPStatus.OK
        except (OSError, HTTPException):
            return False
