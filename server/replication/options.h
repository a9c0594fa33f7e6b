#ifndef AETHERGRAPH_SERVER_REPLICATION_OPTIONS_H_
#define AETHERGRAPH_SERVER_REPLICATION_OPTIONS_H_

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "client/transport/connect_options.h"
#include "server/replication/feed.h"

namespace aethergraph {

// The flags that docs/replication.md describes.
struct ReplicationOptions {
  bool may_follow() const { return !follow.empty() || !cluster.empty(); }

  std::string follow = {};  // Addresses, with commas between them.
  std::string cluster = {};
  std::string advertise = {};
  std::chrono::seconds lease{3};
  std::chrono::seconds max_lag{30};
  Credentials peers = {};
  Credentials etcd = {};
  // The one that the store was opened with, or null if it can have no copies.
  std::shared_ptr<Feed> feed = nullptr;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_REPLICATION_OPTIONS_H_
