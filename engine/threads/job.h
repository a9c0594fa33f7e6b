#ifndef AETHERGRAPH_ENGINE_THREADS_JOB_H_
#define AETHERGRAPH_ENGINE_THREADS_JOB_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace aethergraph {

// Starts `count` threads that each run `work`, and appends them to `threads`.
// It fails if the system refuses a thread, as at a container's limit on
// processes. The caller must then stop the threads that did start.
absl::Status StartThreads(size_t count, const std::function<void()>& work,
                          std::vector<std::jthread>& threads);

// Runs a long task, such as an import, on several threads, and reports the
// progress of each of its stages. Only the thread that created the job may call
// its methods, except that any thread may call Advance.
class Job {
 public:
  // Receives the fraction of the current stage that is done, from 0 to 1. It is
  // always called on the thread that created the job. Returning an error
  // cancels the job.
  using Watcher =
      std::function<absl::Status(std::string_view stage, double done)>;

  explicit Job(size_t threads = 1, Watcher watcher = nullptr)
      : threads_(threads), watcher_(std::move(watcher)) {}

  size_t threads() const { return threads_; }

  // Starts a stage of `total` units of work. `stage` is not copied, so it
  // should be a string literal.
  void Begin(std::string_view stage, uint64_t total);
  // Records that `amount` more units are done. Returns the watcher's error if
  // the watcher has cancelled the job.
  absl::Status Advance(uint64_t amount);

  // Calls `body(i)` for each i in [0, count) on the job's threads, which share
  // the caller's MemoryBudget. Calls start in ascending order. After an error
  // no more start, and the error with the lowest i is returned.
  absl::Status ForEach(size_t count,
                       absl::FunctionRef<absl::Status(size_t)> body);

 private:
  const size_t threads_;
  const Watcher watcher_;
  const std::thread::id owner_ = std::this_thread::get_id();
  std::string_view stage_;
  uint64_t total_ = 0;
  std::atomic<uint64_t> done_ = 0;
  // The watcher's last result. Other threads read it only once `ended_` is set,
  // after which it never changes.
  absl::Status watcher_status_;
  std::atomic<bool> ended_ = false;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_THREADS_JOB_H_
