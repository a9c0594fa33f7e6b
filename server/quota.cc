#include "server/quota.h"

namespace aethergraph {

Quota::Share Quota::Take(const std::string& client, uint64_t amount) {
  const std::scoped_lock lock(mutex_);
  uint64_t& held = held_[client];
  if (held > 0 && held >= limit_) return nullptr;
  held += amount;
  return {this, {client, amount}};
}

void Quota::Return::operator()(Quota* quota) const {
  const std::scoped_lock lock(quota->mutex_);
  uint64_t& held = quota->held_[client];
  held -= amount;
  if (held == 0) quota->held_.erase(client);
}

}  // namespace aethergraph
