#include "server/replication/standing.h"

#include <algorithm>

#include "engine/base/status.h"
#include "server/replication/log_receiver.h"
#include "telemetry/metric_family.h"

namespace aethergraph {

Standing::Standing(const Store& store, Feed* feed, Health& health,
                   prometheus::Registry& registry, std::chrono::seconds max_lag)
    : store_(store),
      feed_(feed),
      health_(health),
      registry_(registry),
      max_lag_(max_lag) {}

Standing::Facts Standing::facts() const {
  const MutexLock lock(mutex_);
  return facts_;
}

void Standing::Edit(absl::FunctionRef<void(Facts&)> edit) {
  const MutexLock lock(mutex_);
  edit(facts_);
  UpdateHealth();
  changed_.notify_all();
}

bool Standing::Await(absl::FunctionRef<bool(const Facts&)> holds,
                     std::chrono::milliseconds time) {
  MutexLock lock(mutex_);
  return changed_.wait_for(
      lock, time,
      [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return holds(facts_); });
}

absl::Status Standing::CheckReadable() const {
  const MutexLock lock(mutex_);
  if (facts_.leading) return absl::OkStatus();
  if (!facts_.parted.ok()) {
    return absl::UnavailableError(absl::StrCat(
        "this daemon serves no reads, because ", facts_.parted.message()));
  }
  if (facts_.suspect) {
    return absl::UnavailableError(
        "this daemon may have writes that its primary lacks, and serves no "
        "reads until it has reached that primary");
  }
  if (facts_.current_at || !IsBlank(*store_.Pin())) return absl::OkStatus();
  return absl::UnavailableError(
      "this daemon has not yet copied the graph from its primary");
}

Standing::Clock::duration Standing::Lag() const {
  if (facts_.leading) return {};
  return Clock::now() - facts_.current_at.value_or(start_);
}

void Standing::UpdateHealth() {
  health_.SetRole(facts_.leading,
                  facts_.leading || (!facts_.suspect && facts_.current_at &&
                                     Lag() <= max_lag_));
}

void Standing::Report() {
  const auto set = [&](const char* name, const char* help, auto value) {
    RegisterGauge(registry_, name, help).Set(static_cast<double>(value));
  };
  const size_t followers = feed_ != nullptr ? feed_->followers() : 0;
  const uint64_t epoch = store_.Pin()->epoch();
  const MutexLock lock(mutex_);
  UpdateHealth();
  set("replication_following", "1 on a follower, and otherwise 0",
      !facts_.leading);
  set("replication_term", "The number of the primary's term", facts_.term);
  set("replication_followers", "Followers that the daemon sends its log to",
      followers);
  set("replication_in_sync_members",
      "On a cluster's primary, the members that have every write",
      facts_.in_sync);
  set("replication_lag_seconds",
      "Time since a follower was last known to have all its primary's writes",
      std::chrono::duration<double>(Lag()).count());
  set("replication_lag_epochs", "Epochs that a follower knows itself to lack",
      std::max(facts_.primary_epoch, epoch) - epoch);
  set("replication_parted",
      "1 if a follower has writes that its primary lacks, and otherwise 0",
      !facts_.parted.ok());
}

}  // namespace aethergraph
