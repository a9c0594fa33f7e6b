"""A TCP relay on loopback that delays all bytes, for a kernel without netem."""

import contextlib
import os
import queue
import socket
import threading
import time
from collections.abc import Callable, Collection
from typing import Self

_PIECE_BYTES = 1 << 20


class Relay:
    """Passes each connection to `address` on to `target`. Use it in a `with` block.

    It delays the bytes but not TCP's acknowledgements, so TCP's own window never limits it.

    Attributes:
        delay: The seconds that bytes take in each direction. It may be changed at any time.
    """

    def __init__(self, target: str, delay: float = 0, cores: Collection[int] = ()) -> None:
        host, port = target.rsplit(":", 1)
        self.delay = delay
        self._target, self._cores = (host, int(port)), cores
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._start(self._accept)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for one in self._sockets:
            with contextlib.suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()

    def _start(self, work: Callable[..., None], *arguments: object) -> None:
        def run() -> None:
            if self._cores:
                os.sched_setaffinity(0, self._cores)
            with contextlib.suppress(OSError):
                work(*arguments)

        threading.Thread(target=run, daemon=True).start()

    def _accept(self) -> None:
        while True:
            ends = self._listener.accept()[0], socket.create_connection(self._target)
            self._sockets += ends
            for source, sink in ends, ends[::-1]:
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                on_the_way: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
                self._start(self._receive, source, on_the_way)
                self._start(self._send, on_the_way, sink)

    def _receive(self, source: socket.socket, out: queue.SimpleQueue[tuple[float, bytes]]) -> None:
        try:
            while piece := source.recv(_PIECE_BYTES):
                out.put((time.monotonic() + self.delay, piece))
        finally:
            out.put((0, b""))

    def _send(self, pieces: queue.SimpleQueue[tuple[float, bytes]], sink: socket.socket) -> None:
        while True:
            due, piece = pieces.get()
            if not piece:
                return sink.shutdown(socket.SHUT_WR)
            if (wait := due - time.monotonic()) > 0:
                time.sleep(wait)
            sink.sendall(piece)
