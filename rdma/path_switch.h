#ifndef AETHERGRAPH_RDMA_PATH_SWITCH_H_
#define AETHERGRAPH_RDMA_PATH_SWITCH_H_

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "engine/base/mutex.h"
#include "rdma/topology.h"

namespace aethergraph {

// Keeps to the best of a list of paths until it fails, and then to the next.
// Thread-safe.
class PathSwitch {
 public:
  struct State {
    ReadPath path;  // The one in use.
    // The error by which the path before it was given up, or empty.
    std::string reason = {};
  };

  // `paths` are in order of preference, and there is at least one.
  explicit PathSwitch(std::vector<ReadPath> paths) : paths_(std::move(paths)) {}

  // Calls `attempt` with the path in use, and with the following ones while it
  // fails with an error that `is_fault_of_path` accepts. Returns the last
  // status. An UNAVAILABLE may come of one stale connection, so after that a
  // path has a second try. If the last path fails too, then the paths were not
  // the cause, and the next call starts with the best again.
  absl::Status Use(
      absl::FunctionRef<absl::Status(ReadPath)> attempt,
      absl::FunctionRef<bool(const absl::Status&)> is_fault_of_path);

  // Goes back to the best path.
  void Reset();

  State state() const;

 private:
  size_t current() const;
  // Moves past path `index`, unless another thread has already moved.
  void GiveUp(size_t index, const absl::Status& error);

  const std::vector<ReadPath> paths_;
  mutable Mutex mutex_;
  size_t current_ ABSL_GUARDED_BY(mutex_) = 0;
  std::string reason_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_PATH_SWITCH_H_
