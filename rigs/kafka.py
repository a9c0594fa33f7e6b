"""librdkafka's mock cluster, which speaks Kafka's protocol on loopback, and kcat to produce to it.

It keeps only the last 5 MiB of each partition. kafka_broker.py has a real broker.
"""

import socket
import struct
import subprocess
import tempfile
from collections.abc import Iterable
from ctypes import c_char_p, c_size_t
from pathlib import Path
from typing import Self

from .kafka_client import Client, call, check, new

# The numbers of some requests in Kafka's protocol.
FETCH, LIST_OFFSETS, METADATA = 1, 2, 3


def _sized(data: bytes, size: str = ">i") -> bytes:
    return struct.pack(size, len(data)) + data


class Cluster:
    """What can be done with any cluster."""

    address: str

    def client(self, **settings: str) -> Client:
        """A setting is such as `group_id="graph"`."""
        dotted = {key.replace("_", "."): value for key, value in settings.items()}
        return Client({"bootstrap.servers": self.address} | dotted)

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


class MockCluster(Cluster):
    """One broker, in threads of this process."""

    def __init__(self) -> None:
        self._client = Client({})
        self._cluster = new("mock_cluster_new", self._client.handle, 1)
        self.address = call("mock_cluster_bootstraps", c_char_p, self._cluster).decode()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        call("mock_cluster_destroy", None, self._cluster)
        self._client.__exit__()

    def create(self, topic: str, partitions: int = 1) -> str:
        """Returns what `--kafka` takes."""
        check("mock_topic_create", self._cluster, topic, partitions, 1)
        return f"{self.address}/{topic}"

    def set_up(self, up: bool) -> None:
        check(f"mock_broker_set_{'up' if up else 'down'}", self._cluster, 1)

    def set_leaderless(self, topic: str, partition: int, leaderless: bool) -> None:
        check("mock_partition_set_leader", self._cluster, topic, partition, -1 if leaderless else 1)

    def fail(self, request: int, *errors: int) -> None:
        """The next requests of that number get these error codes, one each."""
        call("mock_clear_request_errors", None, self._cluster, request)
        count = c_size_t(len(errors))
        call("mock_push_request_errors", None, self._cluster, request, count, *errors)

    def hide_topic_ids(self) -> None:
        """As a broker before Kafka 2.8 does."""
        check("mock_set_apiversion", self._cluster, METADATA, 0, 9)
        check("mock_set_apiversion", self._cluster, FETCH, 0, 11)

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
