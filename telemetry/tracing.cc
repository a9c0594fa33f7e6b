#include "telemetry/tracing.h"

#include <chrono>
#include <utility>

#include "engine/base/status.h"
#include "grpcpp/support/channel_arguments.h"
#include "opentelemetry/exporters/otlp/otlp_grpc_exporter_factory.h"
#include "opentelemetry/sdk/common/global_log_handler.h"
#include "opentelemetry/sdk/trace/batch_span_processor_factory.h"
#include "opentelemetry/sdk/trace/batch_span_processor_options.h"
#include "opentelemetry/sdk/trace/samplers/parent_factory.h"
#include "opentelemetry/sdk/trace/samplers/trace_id_ratio_factory.h"
#include "opentelemetry/sdk/trace/tracer_provider_factory.h"
#include "opentelemetry/trace/propagation/http_trace_context.h"
#include "opentelemetry/trace/scope.h"
#include "spdlog/spdlog.h"
#include "telemetry/trace_parent.h"

namespace aethergraph {
namespace {

namespace otel = opentelemetry;
namespace sdk = opentelemetry::sdk::trace;
namespace internal_log = opentelemetry::sdk::common::internal_log;

// This is short, so that a collector that is down does not delay the daemon's
// exit.
constexpr std::chrono::seconds kExportTimeout{2};

constinit otel::trace::Tracer* tracer = nullptr;

otel::nostd::string_view View(std::string_view text) {
  return {text.data(), text.size()};
}

// The library would print to stdout.
class ToOurLog final : public internal_log::LogHandler {
 public:
  void Handle(internal_log::LogLevel, const char*, int, const char* message,
              const otel::sdk::common::AttributeMap&) noexcept override {
    spdlog::warn("tracing: {}", message != nullptr ? message : "");
  }
};

class ParentHeader final : public otel::context::propagation::TextMapCarrier {
 public:
  explicit ParentHeader(std::string_view value) : value_(value) {}

  otel::nostd::string_view Get(
      otel::nostd::string_view key) const noexcept override {
    return View(key == kTraceParent ? value_ : "");
  }
  void Set(otel::nostd::string_view,
           otel::nostd::string_view) noexcept override {}

 private:
  const std::string_view value_;
};

std::unique_ptr<sdk::TracerProvider> NewProvider(const TraceOptions& options) {
  otel::exporter::otlp::OtlpGrpcExporterOptions exporter;
  exporter.endpoint = options.collector;
  exporter.use_ssl_credentials = options.tls;
  exporter.timeout = kExportTimeout;
  // gRPC would otherwise send even loopback traffic through $http_proxy.
  grpc::ChannelArguments direct;
  direct.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  exporter.channel_arguments = &direct;
  sdk::BatchSpanProcessorOptions batches;
  batches.max_queue_size = 16'384;
  batches.max_export_batch_size = 4096;
  batches.schedule_delay_millis = std::chrono::seconds(1);
  return sdk::TracerProviderFactory::Create(
      sdk::BatchSpanProcessorFactory::Create(
          otel::exporter::otlp::OtlpGrpcExporterFactory::Create(exporter),
          batches),
      otel::sdk::resource::Resource::Create({{"service.name", "aethergraphd"}}),
      sdk::ParentBasedSamplerFactory::Create(
          sdk::TraceIdRatioBasedSamplerFactory::Create(options.ratio)));
}

class Exporting final : public Tracing {
 public:
  explicit Exporting(const TraceOptions& options)
      : provider_(NewProvider(options)),
        tracer_(provider_->GetTracer("aethergraph")) {
    tracer = tracer_.get();
  }
  ~Exporting() override { tracer = nullptr; }

 private:
  const std::unique_ptr<sdk::TracerProvider> provider_;
  const otel::nostd::shared_ptr<otel::trace::Tracer> tracer_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Tracing>> Tracing::Start(
    const TraceOptions& options) {
  if (options.collector.empty()) return nullptr;
  if (!options.collector.contains(':') || options.collector.contains('/')) {
    return Invalid("--otlp ", Quote(options.collector),
                   " is not HOST:PORT, such as 127.0.0.1:4317");
  }
  internal_log::GlobalLogHandler::SetLogHandler(
      otel::nostd::shared_ptr<internal_log::LogHandler>(new ToOurLog));
  return std::make_unique<Exporting>(options);
}

struct Span::Active {
  explicit Active(otel::nostd::shared_ptr<otel::trace::Span> started)
      : span(std::move(started)), scope(span) {}

  const otel::nostd::shared_ptr<otel::trace::Span> span;
  const otel::trace::Scope scope;
};

Span::Span(std::string_view name, std::string_view parent, bool is_call) {
  if (tracer == nullptr) return;
  otel::context::Context current = otel::context::RuntimeContext::GetCurrent();
  otel::trace::StartSpanOptions options;
  options.parent = otel::trace::propagation::HttpTraceContext().Extract(
      ParentHeader(parent), current);
  if (is_call) options.kind = otel::trace::SpanKind::kServer;
  active_ = std::make_unique<Active>(tracer->StartSpan(View(name), options));
}

Span::~Span() {
  if (active_ != nullptr) active_->span->End();
}

void Span::Set(std::string_view key, uint64_t value) {
  if (active_ == nullptr) return;
  active_->span->SetAttribute(View(key), static_cast<int64_t>(value));
}

void Span::Set(std::string_view key, std::string_view value) {
  if (active_ != nullptr) active_->span->SetAttribute(View(key), View(value));
}

void Span::Record(const absl::Status& outcome) {
  if (active_ == nullptr || outcome.ok()) return;
  // Escaped, because OTLP takes only UTF-8.
  active_->span->SetStatus(otel::trace::StatusCode::kError,
                           absl::CHexEscape(outcome.ToString()));
}

}  // namespace aethergraph
