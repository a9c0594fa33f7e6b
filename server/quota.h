#ifndef AETHERGRAPH_SERVER_QUOTA_H_
#define AETHERGRAPH_SERVER_QUOTA_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "engine/base/mutex.h"

namespace aethergraph {

// Limits how much of one resource, such as bytes or snapshots, each client may
// hold. Thread-safe.
class Quota {
 public:
  // The deleter of a Share.
  struct GiveBack {
    void operator()(Quota* quota) const;

    std::string client;
    uint64_t amount;
  };
  // An amount that counts against a client until the share is destroyed. It
  // must not outlive the quota.
  using Share = std::unique_ptr<Quota, GiveBack>;

  explicit Quota(uint64_t limit) : limit_(limit) {}

  uint64_t limit() const { return limit_; }

  // Returns null if the client has already reached the limit. A share may take
  // it past the limit: with a limit of 10, a client that holds 9 can take 5
  // more, and is refused after that.
  Share Take(const std::string& client, uint64_t amount);

 private:
  const uint64_t limit_;
  Mutex mutex_;
  // The amount that each client holds. An entry is erased when it falls to 0.
  std::map<std::string, uint64_t> held_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_QUOTA_H_
