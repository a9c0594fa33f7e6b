#ifndef AETHERGRAPH_SERVER_QUOTA_H_
#define AETHERGRAPH_SERVER_QUOTA_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "engine/base/mutex.h"
#include "server/caller.h"
#include "server/limits.h"

namespace aethergraph {

// Limits how much of one resource, such as bytes or snapshots, each connection
// and each credential may hold. Thread-safe.
class Quota {
 public:
  // The deleter of a Share.
  struct GiveBack {
    void operator()(Quota* quota) const;

    std::string connection;
    std::string credential;
    uint64_t amount;
  };
  // An amount that counts against a caller until the share is destroyed. It
  // must not outlive the quota.
  using Share = std::unique_ptr<Quota, GiveBack>;

  explicit Quota(Allowance limit) : limit_(limit) {}

  // Returns null if the caller has already reached a limit. A share may take
  // it past the limit: with a limit of 10, a caller that holds 9 can take 5
  // more, and is refused after that.
  Share Take(const Caller& caller, uint64_t amount);

  // Returns the limit at which `caller` has just been refused, for the error.
  uint64_t LimitReachedBy(const Caller& caller) const;

 private:
  // An entry is erased when it falls to 0.
  using Amounts = std::map<std::string, uint64_t>;

  const Allowance limit_;
  mutable Mutex mutex_;
  Amounts by_connection_ ABSL_GUARDED_BY(mutex_);
  Amounts by_credential_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_QUOTA_H_
