"""Moves the calling thread between network namespaces."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from pathlib import Path

# `os` has `unshare` and `setns` only from Python 3.12.
_LIBC = ctypes.CDLL(None, use_errno=True)
_CLONE_NEWNET = 0x40000000


class NetworkNamespace:
    """The namespace that the calling thread is in. This object keeps it alive."""

    def __init__(self) -> None:
        self._file = Path("/proc/thread-self/ns/net").open()  # noqa: SIM115

    @classmethod
    def enter_new(cls) -> "NetworkNamespace":
        """Makes an empty namespace, and moves the calling thread into it."""
        _check(_LIBC.unshare(_CLONE_NEWNET))
        return cls()

    @property
    def path(self) -> str:
        """The name by which `ip` takes it."""
        return f"/proc/{os.getpid()}/fd/{self._file.fileno()}"

    def enter(self) -> None:
        _check(_LIBC.setns(self._file.fileno(), _CLONE_NEWNET))

    @contextlib.contextmanager
    def entered(self, *, then: "NetworkNamespace") -> Iterator[None]:
        """Keeps the calling thread in this namespace for the block, and moves it to `then`."""
        self.enter()
        try:
            yield
        finally:
            then.enter()


def _check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
