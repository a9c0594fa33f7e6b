"""The daemon's Protobuf messages, as a stock client has them."""

import functools
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, message_factory

_PROTO = Path(__file__).parent.parent / "proto"


@functools.cache
def _messages() -> dict[str, Any]:
    with tempfile.NamedTemporaryFile() as output:
        subprocess.run(["protoc", f"-I{_PROTO}", f"-o{output.name}", "graph.proto"], check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(output.read())
    return dict(message_factory.GetMessages(files.file))


def encode(message: str, /, **fields: Any) -> bytes:
    return bytes(_messages()[f"aethergraph.v1.{message}"](**fields).SerializeToString())


def decode(message: str, data: bytes) -> Any:
    return _messages()[f"aethergraph.v1.{message}"].FromString(data)


def write_request(*operations: dict[str, Any]) -> bytes:
    return encode("WriteRequest", operations=operations)
