"""librdkafka through ctypes, for what kcat cannot do."""

import contextlib
import ctypes
import sys
from collections.abc import Iterator
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, Self

_LIBRARY = ctypes.CDLL(str(Path(sys.prefix, "lib/librdkafka.so.1")))
_PRODUCER, _CONSUMER = 0, 1
_COPY_VALUE = 2
_MILLISECONDS = 60_000


class _Partition(ctypes.Structure):
    """The first members of rd_kafka_topic_partition_t."""

    _fields_ = (("topic", c_char_p), ("partition", c_int32), ("offset", c_int64))


def call(name: str, result: Any, *arguments: object) -> Any:
    """Calls rd_kafka_NAME. `result` is the C type that it returns."""
    function = _LIBRARY[f"rd_kafka_{name}"]
    function.restype = result
    return function(*(each.encode() if isinstance(each, str) else each for each in arguments))


def new(name: str, *arguments: object) -> c_void_p:
    """Calls a function that returns a pointer."""
    return c_void_p(call(name, c_void_p, *arguments))


def check(name: str, *arguments: object) -> None:
    """Calls a function that returns an error code."""
    if error := call(name, c_int, *arguments):
        raise RuntimeError(f"{name}: {call('err2str', c_char_p, error).decode()}")


def _list_of(topic: str, partition: int, offset: int = 0) -> tuple[c_void_p, _Partition]:
    partitions = new("topic_partition_list_new", 1)
    entry = call("topic_partition_list_add", POINTER(_Partition), partitions, topic, partition)[0]
    entry.offset = offset
    return partitions, entry


class Client:
    """A producer, or a consumer if the settings name a group. Small requests are never freed."""

    def __init__(self, settings: dict[str, str]) -> None:
        conf = new("conf_new")
        for key, value in ({"log_level": "2"} | settings).items():
            check("conf_set", conf, key, value, None, c_size_t(0))
        kind = _CONSUMER if "group.id" in settings else _PRODUCER
        self.handle = new("new", kind, conf, None, c_size_t(0))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        call("destroy", None, self.handle)

    def create_topic(self, topic: str, partitions: int, settings: dict[str, str]) -> None:
        request = new("NewTopic_new", topic, partitions, 1, None, c_size_t(0))
        for key, value in settings.items():
            check("NewTopic_set_config", request, key, value)
        self._administer("CreateTopics", request)

    def delete_topic(self, topic: str) -> None:
        self._administer("DeleteTopics", new("DeleteTopic_new", topic))

    def set_partitions(self, topic: str, count: int) -> None:
        request = new("NewPartitions_new", topic, c_size_t(count), None, c_size_t(0))
        self._administer("CreatePartitions", request)

    def delete_records(self, topic: str, before: int, partition: int = 0) -> None:
        partitions, _ = _list_of(topic, partition, before)
        self._administer("DeleteRecords", new("DeleteRecords_new", partitions))

    def allow(self, user: str, topic: str, operation: str) -> None:
        """`operation` is "read" or "describe". Once a topic has a rule, the rest is denied."""
        a_topic, literally, allowed = 2, 3, 3
        code = {"read": 3, "describe": 8}[operation]
        rule = a_topic, topic, literally, f"User:{user}", "*", code, allowed
        self._administer("CreateAcls", new("AclBinding_new", *rule, None, c_size_t(0)))

    def watermarks(self, topic: str, partition: int = 0) -> tuple[int, int]:
        """The oldest offset that is kept, and the one after the newest."""
        low, high = c_int64(), c_int64()
        ends = ctypes.byref(low), ctypes.byref(high)
        check("query_watermark_offsets", self.handle, topic, partition, *ends, _MILLISECONDS)
        return low.value, high.value

    def committed(self, topic: str, partition: int = 0) -> int:
        """The offset of this consumer's group, which is negative if it has none."""
        partitions, entry = _list_of(topic, partition)
        check("committed", self.handle, partitions, _MILLISECONDS)
        return int(entry.offset)

    @contextlib.contextmanager
    def transaction(self, topic: str, lines: list[str], outcome: str) -> Iterator[None]:
        """Sends the lines to partition 0, and after the block does "commit" or "abort"."""
        self._transact("init_transactions", _MILLISECONDS)
        self._transact("begin_transaction")
        target = new("topic_new", self.handle, topic, None)
        for line in lines:
            value = line, c_size_t(len(line.encode()))
            check("produce", target, 0, _COPY_VALUE, *value, None, c_size_t(0), None)
        check("flush", self.handle, _MILLISECONDS)
        call("topic_destroy", None, target)
        yield
        self._transact(f"{outcome}_transaction", _MILLISECONDS)

    def _transact(self, name: str, *arguments: object) -> None:
        if error := new(name, self.handle, *arguments):
            raise RuntimeError(f"{name}: {call('error_string', c_char_p, error).decode()}")

    def _administer(self, name: str, request: c_void_p) -> None:
        queue = new("queue_new", self.handle)
        call(name, None, self.handle, ctypes.byref(request), c_size_t(1), None, queue)
        result = new("queue_poll", queue, -1)  # The request itself times out.
        try:
            check("event_error", result)
        finally:
            call("event_destroy", None, result)
            call("queue_destroy", None, queue)
