#include "server/callers.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "engine/base/status.h"
#include "grpc/grpc_security_constants.h"

namespace aethergraph {
namespace {

// Followers often share a token with trainers, who must not crowd them out.
constexpr size_t kReplicationCalls = 128;

}  // namespace

std::string_view Header(const grpc::ServerContext& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return "";
  return {found->second.data(), found->second.size()};
}

Caller Callers::Identify(const grpc::ServerContext& context) const {
  if (access_.tokens() != nullptr) {
    return {context.peer(), DigestOfToken(Header(context, kAuthorization))};
  }
  if (access_.needs_certificates()) {
    const auto connection = context.auth_context();
    const auto pem =
        connection->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME);
    if (!pem.empty()) {
      return {context.peer(), DigestOf({pem[0].data(), pem[0].size()})};
    }
  }
  return context.peer();
}

absl::Status Callers::Require(const grpc::ServerContext& context,
                              Right needed) {
  if (access_.tokens() == nullptr) return absl::OkStatus();
  AG_RETURN_IF_ERROR(access_.Check(Header(context, kAuthorization), needed));
  const MutexLock lock(mutex_);
  if (const auto call = open_.find(&context); call != open_.end()) {
    call->second = std::max(call->second, needed);
  }
  return absl::OkStatus();
}

absl::Status Callers::Run(const grpc::ServerContext& context, Right needed,
                          Lane lane, absl::FunctionRef<absl::Status()> work) {
  if (!access_.authenticates()) return work();
  const Caller caller = Identify(context);
  const size_t at_once = lane == Lane::kGraph         ? calls_each_
                         : lane == Lane::kReplication ? kReplicationCalls
                                                      : SIZE_MAX;
  MutexLock lock(mutex_);
  const auto entry =
      calls_.try_emplace({caller.client(), lane}, at_once, queue_length_).first;
  open_.emplace(&context, needed);
  ++entry->second.open;
  lock.unlock();
  const absl::Cleanup close = [&] {
    const MutexLock relock(mutex_);
    open_.erase(&context);
    if (--entry->second.open == 0) calls_.erase(entry);
  };

  // Within one credential, it is the connections that take turns.
  const absl::StatusOr<WorkSlots::Slot> slot = entry->second.slots.Acquire(
      caller.connection, [&] { return context.IsCancelled(); });
  if (absl::IsResourceExhausted(slot.status())) {
    return OverLimit("this client has ", at_once, " calls open and ",
                     queue_length_, " waiting, which is the limit",
                     lane == Lane::kGraph ? " of --client-calls and --queue"
                                          : " for calls about followers");
  }
  AG_RETURN_IF_ERROR(slot.status());
  return work();
}

void Callers::CancelRevoked() {
  const MutexLock lock(mutex_);
  for (const auto& [context, needed] : open_) {
    if (access_.tokens() != nullptr &&
        !access_.Check(Header(*context, kAuthorization), needed).ok()) {
      context->TryCancel();
    }
  }
}

}  // namespace aethergraph
