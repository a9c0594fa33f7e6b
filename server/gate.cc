#include "server/gate.h"

#include <chrono>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "proto/wire.h"
#include "spdlog/spdlog.h"
#include "telemetry/trace_parent.h"
#include "telemetry/tracing.h"

namespace aethergraph {
namespace {

std::string_view Header(const grpc::ServerContext& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return "";
  return {found->second.data(), found->second.size()};
}

}  // namespace

grpc::Status Gate::Pass(const grpc::ServerContext& context, const char* method,
                        Right needed,
                        absl::FunctionRef<absl::Status()> work) const {
  const auto start = std::chrono::steady_clock::now();
  absl::Status status = access_.Check(Header(context, kAuthorization), needed);
  if (status.ok()) {
    Span span(absl::StrCat("aethergraph.v1.GraphService/", method),
              Header(context, kTraceParent), /*is_call=*/true);
    span.Set("rpc.system", "grpc");
    span.Record(status = work());
  }
  metrics_.CountCall(method, status, std::chrono::steady_clock::now() - start);
  if (!status.ok()) {
    // Damage is the operator's business; a bad request is the client's.
    spdlog::log(
        absl::IsDataLoss(status) ? spdlog::level::err : spdlog::level::debug,
        "{} from {}: {}", method, context.peer(), status.message());
  }
  return wire::Encode(status);
}

}  // namespace aethergraph
