#include "server/gate.h"

#include <chrono>
#include <new>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "engine/base/status.h"
#include "proto/parsing.h"
#include "proto/versions.h"
#include "proto/wire.h"
#include "spdlog/spdlog.h"
#include "telemetry/trace_parent.h"
#include "telemetry/tracing.h"

namespace aethergraph {
namespace {

Callers::Lane LaneOf(std::string_view service, std::string_view method) {
  if (service.ends_with("ReplicationService")) {
    return Callers::Lane::kReplication;
  }
  // A busy client must not lose its snapshots, and calls about them end at
  // once. Queue pairs have a limit of their own.
  const bool unlimited = method == "Renew" || method == "RenewAll" ||
                         method == "Release" || method == "ConnectRdma";
  return unlimited ? Callers::Lane::kUnlimited : Callers::Lane::kGraph;
}

absl::Status RunCatchingOutOfMemory(
    absl::FunctionRef<absl::Status()> work) try {
  const uint64_t failures = wire::ParsesOutOfMemoryOnThisThread();
  absl::Status status = work();
  // gRPC does not tell a stream's reader why a message could not be read.
  if (wire::ParsesOutOfMemoryOnThisThread() == failures) return status;
  return OverLimit(wire::kNoMemoryToParse);
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

}  // namespace

grpc::Status Gate::Pass(const grpc::ServerContext& context, const char* method,
                        Right needed,
                        absl::FunctionRef<absl::Status()> work) const {
  const auto start = std::chrono::steady_clock::now();
  absl::Status status = Check(context, needed);
  if (status.ok()) {
    Span span(absl::StrCat(service_, "/", method),
              Header(context, kTraceParent), /*is_call=*/true);
    span.Set("rpc.system", "grpc");
    status = RunCatchingOutOfMemory([&] {
      return callers_.Run(context, needed, LaneOf(service_, method), work);
    });
    span.Record(status);
  }
  metrics_.CountCall(method, status, std::chrono::steady_clock::now() - start);
  if (!status.ok()) {
    // Damaged data needs the operator's attention, but a bad request does not.
    spdlog::log(
        absl::IsDataLoss(status) ? spdlog::level::err : spdlog::level::debug,
        "{} from {}: {}", method, context.peer(), status.message());
  }
  return wire::Encode(status);
}

grpc::Status Gate::Pass(const grpc::ServerContext& context, const char* method,
                        Right needed, const google::protobuf::Message& request,
                        absl::FunctionRef<absl::Status()> work) const {
  return Pass(context, method, needed, [&] {
    AG_RETURN_IF_ERROR(wire::CheckFieldsAreKnown(request));
    return work();
  });
}

uint64_t EpochSeenBy(const grpc::ServerContext& context) {
  uint64_t epoch = 0;
  return absl::SimpleAtoi(Header(context, kSeenEpoch), &epoch) ? epoch : 0;
}

}  // namespace aethergraph
