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

// Adds `count` threads that run `work`. After an error, as at a container's
// limit of processes, the caller must stop those that did start.
absl::Status StartThreads(size_t count, const std::function<void()>& work,
                          std::vector<std::jthread>& threads);

// A long piece of work, in stages, on several threads. It belongs to the thread
// that made it; only Advance may be called from others.
class Job {
 public:
  // Hears how much of a stage is done, from 0 to 1, always on the job's own
  // thread. An error ends the job.
  using Watcher =
      std::function<absl::Status(std::string_view stage, double done)>;

  explicit Job(size_t threads = 1, Watcher watcher = nullptr)
      : threads_(threads), watcher_(std::move(watcher)) {}

  size_t threads() const { return threads_; }

  // `stage` is a literal, and `total` is in the units of Advance.
  void Begin(std::string_view stage, uint64_t total);
  absl::Status Advance(uint64_t amount);

  // Calls `body` for 0 to count - 1, starting them in order, under the caller's
  // MemoryBudget. After an error no more start, and the earliest is returned.
  absl::Status ForEach(size_t count,
                       absl::FunctionRef<absl::Status(size_t)> body);

 private:
  const size_t threads_;
  const Watcher watcher_;
  const std::thread::id owner_ = std::this_thread::get_id();
  std::string_view stage_;
  uint64_t total_ = 0;
  std::atomic<uint64_t> done_ = 0;
  absl::Status verdict_;  // The watcher's. Set once, before `ended_`.
  std::atomic<bool> ended_ = false;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_THREADS_JOB_H_
