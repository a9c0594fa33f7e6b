#ifndef AETHERGRAPH_SERVER_QUOTA_H_
#define AETHERGRAPH_SERVER_QUOTA_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace aethergraph {

// A limit on what each client may hold of something. Thread-safe.
class Quota {
 public:
  struct Return {
    void operator()(Quota* quota) const;

    std::string client;
    uint64_t amount;
  };
  // Must not outlive the quota.
  using Share = std::unique_ptr<Quota, Return>;

  explicit Quota(uint64_t limit) : limit_(limit) {}

  uint64_t limit() const { return limit_; }

  // Null if the client has reached the limit already. The last share that it
  // gets may take it past.
  Share Take(const std::string& client, uint64_t amount);

 private:
  const uint64_t limit_;
  std::mutex mutex_;
  std::map<std::string, uint64_t> held_;  // No entry stays at zero.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_QUOTA_H_
