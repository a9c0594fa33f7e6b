#include "server/replication_service.h"

#include "engine/base/status.h"
#include "proto/versions.h"
#include "proto/wire.h"
#include "server/replication/log_sender.h"

namespace aethergraph {

grpc::Status ReplicationService::GetRole(Context* context,
                                         const v1::GetRoleRequest* request,
                                         v1::Role* role) {
  return gate_.Pass(*context, "GetRole", Right::kRead, *request, [&] {
    *role = role_.Describe();
    return absl::OkStatus();
  });
}

grpc::Status ReplicationService::PinEpoch(Context* context,
                                          const v1::PinEpochRequest* request,
                                          v1::PinEpochResponse* response) {
  return gate_.Pass(*context, "PinEpoch", Right::kRead, *request, [&] {
    AG_RETURN_IF_ERROR(role_.CheckHasCopies());
    const bool newest = !request->has_epoch();
    if (newest) AG_RETURN_IF_ERROR(role_.CheckReadable(EpochSeenBy(*context)));
    AG_ASSIGN_OR_RETURN(const PinnedSnapshot snapshot,
                        newest
                            ? role_.parts().store.Pin()
                            : role_.PinEpoch(request->epoch(), request->run()));
    response->set_run(role_.RunOf(*snapshot));
    AG_ASSIGN_OR_RETURN(*response->mutable_lease(),
                        leases_.Grant(gate_.Identify(*context), snapshot));
    return absl::OkStatus();
  });
}

grpc::Status ReplicationService::Promote(Context* context,
                                         const v1::PromoteRequest* request,
                                         v1::PromoteResponse* response) {
  return gate_.Pass(*context, "Promote", Right::kWrite, *request, [&] {
    const auto cancelled = [&] { return context->IsCancelled(); };
    if (role_.parts().options.cluster.empty()) {
      AG_ASSIGN_OR_RETURN(*response,
                          role_.Promote(request->address(), cancelled));
      return absl::OkStatus();
    }
    std::shared_ptr<Cluster> cluster = cluster_.load().lock();
    if (cluster == nullptr) {
      return absl::UnavailableError("this daemon is starting or stopping");
    }
    AG_RETURN_IF_ERROR(std::exchange(cluster, nullptr)->Force());
    AG_ASSIGN_OR_RETURN(*response, role_.AwaitLeading({}, cancelled));
    return absl::OkStatus();
  });
}

grpc::Status ReplicationService::Fence(Context* context,
                                       const v1::FenceRequest* request,
                                       v1::FenceResponse* response) {
  return gate_.Pass(*context, "Fence", Right::kWrite, *request, [&] {
    AG_ASSIGN_OR_RETURN(*response, role_.Fence(*request));
    return absl::OkStatus();
  });
}

grpc::Status ReplicationService::Follow(Context* context,
                                        FollowStream* stream) {
  return gate_.Pass(*context, "Follow", Right::kRead, [&] {
    v1::FollowRequest greeting;
    if (!stream->Read(&greeting)) return Invalid("the follower did not greet");
    AG_RETURN_IF_ERROR(wire::CheckFieldsAreKnown(greeting));
    AG_ASSIGN_OR_RETURN(const Shard shard, wire::Decode(greeting.shard()));
    // Writes wait for a member.
    if (greeting.term() != 0) {
      AG_RETURN_IF_ERROR(gate_.Check(*context, Right::kWrite));
      AG_RETURN_IF_ERROR(shard.CheckWhole("join a cluster"));
    }
    AG_ASSIGN_OR_RETURN(
        const Feed::Subscription subscription,
        role_.Subscribe(greeting, [context] { context->TryCancel(); }));
    const Role::Parts& parts = role_.parts();
    return SendLog(*parts.options.feed, subscription, parts.store, parts.path,
                   shard, *stream);
  });
}

}  // namespace aethergraph
