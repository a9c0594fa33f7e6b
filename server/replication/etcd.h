#ifndef AETHERGRAPH_SERVER_REPLICATION_ETCD_H_
#define AETHERGRAPH_SERVER_REPLICATION_ETCD_H_

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/transport/channel.h"
#include "server/replication/etcd.grpc.pb.h"

namespace aethergraph {

// The calls that a cluster makes to etcd. After an error, the next call goes to
// the next address. For one thread at a time.
class Etcd {
 public:
  struct Value {
    std::string text;
    int64_t revision = 0;  // When it was last put. Zero if it is absent.
  };

  struct Put {
    std::string key;
    std::string text;
    int64_t lease = 0;  // If not zero, the key is deleted when this expires.
  };

  // Each call may take as long as the options' timeout.
  static absl::StatusOr<Etcd> Open(const std::vector<std::string>& addresses,
                                   const ConnectOptions& options);

  // Returns the keys that start with `folder`, which ends in a slash.
  absl::StatusOr<std::map<std::string, Value>> List(const std::string& folder);

  // Makes the puts at once, if each key of `revisions` still has its own.
  // Returns the new revision, or nullopt if one has not. After an error, the
  // puts may have been made, or may yet be.
  absl::StatusOr<std::optional<int64_t>> PutIf(
      const std::map<std::string, int64_t>& revisions,
      const std::vector<Put>& puts);

  absl::StatusOr<int64_t> GrantLease(std::chrono::seconds term);
  // Returns false if the lease has expired.
  absl::StatusOr<bool> RenewLease(int64_t lease);
  absl::Status RevokeLease(int64_t lease);

 private:
  const Channel& channel() const { return *channels_[current_]; }
  template <class Stub>
  absl::Status Unary(auto method, const auto& request, auto& response);
  absl::Status Checked(const absl::Status& status);

  std::vector<std::unique_ptr<Channel>> channels_;
  size_t current_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_REPLICATION_ETCD_H_
