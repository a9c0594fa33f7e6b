"""librdkafka's mock cluster, which speaks Kafka's protocol on loopback, and kcat to produce to it.

It keeps only the last 5 MiB of each partition.
"""

import ctypes
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any, Self

_PRODUCER = 0


def _sized(data: bytes, size: str = ">i") -> bytes:
    return struct.pack(size, len(data)) + data


class MockCluster:
    """One broker, in threads of this process."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL(Path(sys.prefix, "lib/librdkafka.so.1"))
        conf = self._call("conf_new", c_void_p)
        self._call("conf_set", c_int, c_void_p(conf), b"log_level", b"3", None, c_size_t(0))
        self._client = c_void_p(
            self._call("new", c_void_p, _PRODUCER, c_void_p(conf), None, c_size_t(0))
        )
        self._cluster = c_void_p(self._call("mock_cluster_new", c_void_p, self._client, 1))
        self.address: str = self._call("mock_cluster_bootstraps", c_char_p, self._cluster).decode()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._call("mock_cluster_destroy", None, self._cluster)
        self._call("destroy", None, self._client)

    def create(self, topic: str, partitions: int = 1) -> str:
        """Returns what `--kafka` takes."""
        self._command("topic_create", topic.encode(), partitions, 1)
        return f"{self.address}/{topic}"

    def set_up(self, up: bool) -> None:
        self._command("broker_set_up" if up else "broker_set_down", 1)

    def produce_command(self, topic: str, partition: int = 0) -> list[str]:
        """Makes a message of each line of its input, or of each file that is added to it."""
        return ["kcat", "-P", "-b", self.address, "-t", topic, "-p", str(partition)]

    def produce_lines(
        self, topic: str, lines: Iterable[str], *flags: str, partition: int = 0
    ) -> None:
        command = [*self.produce_command(topic, partition), *flags]
        subprocess.run(command, input="\n".join(lines).encode(), check=True, timeout=120)

    def produce(self, topic: str, messages: Iterable[bytes], partition: int = 0) -> None:
        with tempfile.TemporaryDirectory() as directory:
            files = []
            for number, message in enumerate(messages):
                files.append(Path(directory, str(number)))
                files[-1].write_bytes(message)
            command = [*self.produce_command(topic, partition), *map(str, files)]
            subprocess.run(command, check=True, timeout=120)

    def produce_unchecked(
        self, topic: str, value: bytes, attributes: int = 0, key: bytes = b""
    ) -> None:
        """A batch that no producer would send, with a CRC of zero and one record under 64 bytes.

        `attributes` may name a codec, which is not applied, or make it a transaction's marker.
        """
        record = bytes([0, 0, 0, 2 * len(key), *key, 2 * len(value), *value, 0])
        batch = struct.pack(">ibIhiqqqhii", 0, 2, 0, attributes, 0, 0, 0, -1, -1, -1, 1)
        batch = bytes(8) + _sized(batch + bytes([2 * len(record)]) + record)
        produce_v3 = struct.pack(">hhihhhii", 0, 3, 0, 0, -1, 1, 10_000, 1)
        partition_0 = _sized(topic.encode(), ">h") + struct.pack(">ii", 1, 0)
        host, port = self.address.split(":")
        with socket.create_connection((host, int(port)), timeout=20) as broker:
            broker.sendall(_sized(produce_v3 + partition_0 + _sized(batch)))
            broker.recv(1024)

    def _command(self, name: str, *arguments: object) -> None:
        if error := self._call(f"mock_{name}", c_int, self._cluster, *arguments):
            raise RuntimeError(f"{name}: {self._call('err2str', c_char_p, error).decode()}")

    def _call(self, name: str, result: Any, *arguments: object) -> Any:
        function = self._library[f"rd_kafka_{name}"]
        function.restype = result
        return function(*arguments)
