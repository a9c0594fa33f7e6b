#ifndef AETHERGRAPH_SERVER_REPLICATION_SERVICE_H_
#define AETHERGRAPH_SERVER_REPLICATION_SERVICE_H_

#include "engine/base/guarded.h"
#include "proto/replication.grpc.pb.h"
#include "server/gate.h"
#include "server/leases.h"
#include "server/replication/cluster.h"
#include "server/replication/role.h"

namespace aethergraph {

// Answers the calls about a graph's copies.
class ReplicationService final : public v1::ReplicationService::Service {
 public:
  // The arguments must outlive the service.
  ReplicationService(Role& role, Leases& leases, Callers& callers,
                     Metrics& metrics)
      : role_(role),
        leases_(leases),
        gate_(callers, metrics, v1::ReplicationService::service_full_name()) {}

  // Sets the cluster that the daemon is a member of.
  void set_cluster(std::weak_ptr<Cluster> cluster) {
    cluster_.store(std::move(cluster));
  }

 private:
  using Context = grpc::ServerContext;

  grpc::Status GetRole(Context*, const v1::GetRoleRequest*, v1::Role*) override;
  grpc::Status PinEpoch(Context*, const v1::PinEpochRequest*,
                        v1::PinEpochResponse*) override;
  grpc::Status Promote(Context*, const v1::PromoteRequest*,
                       v1::PromoteResponse*) override;
  grpc::Status Fence(Context*, const v1::FenceRequest*,
                     v1::FenceResponse*) override;
  grpc::Status Follow(Context*,
                      grpc::ServerReaderWriter<v1::FollowResponse,
                                               v1::FollowRequest>*) override;

  Role& role_;
  Leases& leases_;
  const Gate gate_;
  Guarded<std::weak_ptr<Cluster>> cluster_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_REPLICATION_SERVICE_H_
