#include "server/quota.h"

#include <utility>

namespace aethergraph {

Quota::Share Quota::Take(const std::string& client, uint64_t amount) {
  GiveBack give_back = {client, amount};  // First, as copying may throw.
  const MutexLock lock(mutex_);
  uint64_t& held = held_[client];
  if (held > 0 && held >= limit_) return nullptr;
  held += amount;
  return {this, std::move(give_back)};
}

void Quota::GiveBack::operator()(Quota* quota) const {
  const MutexLock lock(quota->mutex_);
  const auto held = quota->held_.find(client);
  if (held == quota->held_.end()) return;  // The share's amount was 0.
  held->second -= amount;
  if (held->second == 0) quota->held_.erase(held);
}

}  // namespace aethergraph
