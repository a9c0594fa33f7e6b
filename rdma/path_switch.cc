#include "rdma/path_switch.h"

#include "engine/base/counters.h"

namespace aethergraph {
namespace {

Counter switches("rdma_path_switches_total",
                 "Cards, or their ways to a GPU, given up after an error");

}  // namespace

absl::Status PathSwitch::Use(
    absl::FunctionRef<absl::Status(ReadPath)> attempt,
    absl::FunctionRef<bool(const absl::Status&)> is_fault_of_path) {
  if (paths_.size() == 1) return attempt(paths_.front());
  size_t index = current();
  bool second_try = false;
  while (true) {
    absl::Status status = attempt(paths_[index]);
    if (status.ok() || !is_fault_of_path(status)) return status;
    second_try = absl::IsUnavailable(status) && !second_try;
    if (second_try) continue;
    if (index + 1 == paths_.size()) {
      Reset();
      return status;
    }
    GiveUp(index++, status);
  }
}

void PathSwitch::Reset() {
  const MutexLock lock(mutex_);
  current_ = 0;
  reason_.clear();
}

PathSwitch::State PathSwitch::state() const {
  const MutexLock lock(mutex_);
  return {paths_[current_], reason_};
}

size_t PathSwitch::current() const {
  const MutexLock lock(mutex_);
  return current_;
}

void PathSwitch::GiveUp(size_t index, const absl::Status& error) {
  const MutexLock lock(mutex_);
  if (current_ != index) return;
  ++current_;
  reason_ = error.message();
  switches.Add();
}

}  // namespace aethergraph
