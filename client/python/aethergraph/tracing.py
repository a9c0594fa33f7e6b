"""OpenTelemetry spans, in the same traces as a daemon's. `configure_tracing` turns them on."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from aethergraph import _native
from aethergraph.errors import InvalidArgumentError, StateError

if TYPE_CHECKING:
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider

_HEADER = "traceparent"


@dataclasses.dataclass(frozen=True)
class _Settings:
    endpoint: str
    service_name: str
    tls: bool
    ratio: float


@dataclasses.dataclass(frozen=True)
class Handoff:
    """What another process needs to go on with a trace. It can be pickled."""

    settings: _Settings
    parent: str


_settings: _Settings | None = None
_provider: TracerProvider | None = None


def configure_tracing(
    endpoint: str | None,
    service_name: str = "aethergraph",
    *,
    tls: bool = False,
    ratio: float = 1.0,
) -> None:
    """Sends spans to the OTLP collector at HOST:PORT, by gRPC. None flushes them and stops.

    A span of the program's own that is current at the time is the parent of ours.

    Args:
        ratio: The share to keep of the traces that start here.
    """
    global _settings, _provider
    settings = None if endpoint is None else _Settings(endpoint, service_name, tls, ratio)
    old, _provider = _provider, None if settings is None else _new_provider(settings)
    _settings = settings
    _native.set_trace_source(_current_parent)
    if old is not None:
        old.shutdown()


def _new_provider(settings: _Settings) -> TracerProvider:
    if ":" not in settings.endpoint:
        raise InvalidArgumentError(
            f"{settings.endpoint!r} is not HOST:PORT, such as 127.0.0.1:4317"
        )
    if not 0 <= settings.ratio <= 1:
        raise InvalidArgumentError(f"ratio must be from 0 to 1, not {settings.ratio}")
    try:
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio
    except ImportError as error:
        raise StateError("tracing needs OpenTelemetry: pip install 'aethergraph[otel]'") from error
    provider = TracerProvider(
        ParentBasedTraceIdRatio(settings.ratio),
        Resource.create({"service.name": settings.service_name}),
    )
    # gRPC would otherwise send even loopback traffic through $http_proxy.
    direct: Any = (("grpc.enable_http_proxy", 0),)
    exporter = OTLPSpanExporter(
        settings.endpoint, insecure=not settings.tls, channel_options=direct
    )
    provider.add_span_processor(BatchSpanProcessor(exporter))
    return provider


def _current_parent() -> str:
    """The current span as W3C's traceparent header. It is empty if there is none."""
    if _provider is None:
        return ""
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    headers: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(headers)
    return headers.get(_HEADER, "")


def flush() -> None:
    """Sends the spans that have ended. That also happens every few seconds, and at exit."""
    if _provider is not None:
        _provider.force_flush()


def handoff() -> Handoff | None:
    """Captures the current span as a `parent` for another process. None if tracing is off."""
    return None if _settings is None else Handoff(_settings, _current_parent())


class Span:
    """A piece of work, from `span` until `end`. As a `with` block, it is current throughout."""

    def __init__(self, span: trace.Span | None) -> None:
        self._span = span
        self._block = contextlib.ExitStack()

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        """Makes it the parent of the spans, calls to daemons and passes that start in the block."""
        if self._span is None:
            yield
            return
        from opentelemetry import trace

        with trace.use_span(self._span):
            yield

    def end(self) -> None:
        if self._span is not None and self._span.is_recording():
            self._span.end()

    def __enter__(self) -> Span:
        self._block.callback(self.end)
        self._block.enter_context(self.current())
        return self

    def __exit__(self, *exception: object) -> None:
        self._block.__exit__(*exception)  # type: ignore[arg-type]


def span(name: str, parent: Handoff | None = None, **attributes: str | float) -> Span:
    """Starts a child of the current span or of `parent`, which also turns tracing on here."""
    if parent is not None and _settings is None:
        configure_tracing(**dataclasses.asdict(parent.settings))
    if _provider is None:
        return Span(None)
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    propagator = TraceContextTextMapPropagator()
    context = None if parent is None else propagator.extract({_HEADER: parent.parent})
    tracer = _provider.get_tracer("aethergraph")
    return Span(tracer.start_span(name, context, attributes=attributes))
