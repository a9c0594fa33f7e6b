"""An OpenTelemetry collector on loopback, which keeps the spans that it is sent."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc


@dataclass(frozen=True)
class Span:
    service: str
    name: str
    trace: bytes
    id: bytes
    parent: bytes
    attributes: dict[str, Any]
    error: str


class Collector:
    """Use it in a `with` block. Spans go to `address`, by OTLP over gRPC."""

    def __init__(self) -> None:
        self.spans: list[Span] = []
        self._server = grpc.server(ThreadPoolExecutor(2))
        service: Any = trace_service_pb2_grpc
        service.add_TraceServiceServicer_to_server(self, self._server)
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def Export(self, request: Any, context: object) -> Any:
        for resource in request.resource_spans:
            service = _plain(resource.resource.attributes)["service.name"]
            self.spans.extend(
                Span(
                    service,
                    span.name,
                    span.trace_id,
                    span.span_id,
                    span.parent_span_id,
                    _plain(span.attributes),
                    span.status.message,
                )
                for scope in resource.scope_spans
                for span in scope.spans
            )
        return trace_service_pb2.ExportTraceServiceResponse()

    def named(self, name: str, count: int = 1) -> list[Span]:
        """Those with the name, or that of a daemon's call. It waits a while for `count` of them."""
        give_up = time.monotonic() + 20
        while True:
            found = [span for span in self.spans if span.name.rpartition("/")[2] == name]
            if len(found) >= count or time.monotonic() > give_up:
                return found
            time.sleep(0.02)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.stop(None).wait()


def _plain(attributes: Any) -> dict[str, Any]:
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in attributes}
