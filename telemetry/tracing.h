// The daemon's OpenTelemetry spans. Without a Tracing, they cost one branch.

#ifndef AETHERGRAPH_TELEMETRY_TRACING_H_
#define AETHERGRAPH_TELEMETRY_TRACING_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace aethergraph {

struct TraceOptions {
  std::string collector;  // HOST:PORT for OTLP over gRPC. Empty for none.
  bool tls = false;
  // The share to keep of the traces that start here. Any other trace is kept if
  // its parent was.
  double ratio = 1;
};

// Exports spans in the background, and the last ones when it is destroyed. It
// is made before any thread that makes a span, and outlives them all.
class Tracing {
 public:
  // Returns null if there is no collector.
  static absl::StatusOr<std::unique_ptr<Tracing>> Start(
      const TraceOptions& options);
  virtual ~Tracing() = default;
};

// While it lives, it is the parent of the spans that its thread makes.
class Span {
 public:
  explicit Span(std::string_view name) : Span(name, "", false) {}

  // Starts a span under a W3C trace parent from another process, if that is
  // valid.
  Span(std::string_view name, std::string_view parent, bool is_call);
  ~Span();

  void Set(std::string_view key, uint64_t value);
  void Set(std::string_view key, std::string_view value);
  void Record(const absl::Status& outcome);

 private:
  struct Active;

  std::unique_ptr<Active> active_;  // Null while tracing is off.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_TELEMETRY_TRACING_H_
