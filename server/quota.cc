#include "server/quota.h"

#include <utility>

namespace aethergraph {
namespace {

bool HasReached(const auto& amounts, const std::string& holder,
                uint64_t limit) {
  const auto held = amounts.find(holder);
  return held != amounts.end() && held->second > 0 && held->second >= limit;
}

void Subtract(auto& amounts, const std::string& holder, uint64_t amount) {
  const auto held = amounts.find(holder);
  if (held == amounts.end()) return;  // The share's amount was 0.
  held->second -= amount;
  if (held->second == 0) amounts.erase(held);
}

}  // namespace

Quota::Share Quota::Take(const Caller& caller, uint64_t amount) {
  // All that may throw comes before anything is counted.
  GiveBack give_back = {caller.connection, caller.credential, amount};
  const MutexLock lock(mutex_);
  if (HasReached(by_connection_, caller.connection, limit_.connection) ||
      HasReached(by_credential_, caller.credential, limit_.credential)) {
    return nullptr;
  }
  uint64_t& held = by_connection_[caller.connection];
  if (!caller.credential.empty()) by_credential_[caller.credential] += amount;
  held += amount;
  return {this, std::move(give_back)};
}

uint64_t Quota::LimitReachedBy(const Caller& caller) const {
  const MutexLock lock(mutex_);
  return HasReached(by_credential_, caller.credential, limit_.credential)
             ? limit_.credential
             : limit_.connection;
}

void Quota::GiveBack::operator()(Quota* quota) const {
  const MutexLock lock(quota->mutex_);
  Subtract(quota->by_connection_, connection, amount);
  Subtract(quota->by_credential_, credential, amount);
}

}  // namespace aethergraph
