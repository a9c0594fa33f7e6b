#include "engine/threads/job.h"

#include <algorithm>
#include <mutex>
#include <new>
#include <system_error>
#include <vector>

#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

absl::Status Call(absl::FunctionRef<absl::Status(size_t)> body, size_t i) try {
  return body(i);
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

}  // namespace

absl::Status StartThreads(size_t count, const std::function<void()>& work,
                          std::vector<std::jthread>& threads) try {
  for (size_t i = 0; i < count; ++i) threads.emplace_back(work);
  return absl::OkStatus();
} catch (const std::system_error& error) {
  return OverLimit("cannot start a thread: ", error.what());
}

void Job::Begin(std::string_view stage, uint64_t total) {
  stage_ = stage;
  total_ = total;
  done_ = 0;
}

absl::Status Job::Advance(uint64_t amount) {
  const uint64_t done = done_ += amount;
  if (watcher_ && !ended_ && std::this_thread::get_id() == owner_) {
    verdict_ = watcher_(stage_, static_cast<double>(std::min(done, total_)) /
                                    std::max(static_cast<double>(total_), 1.0));
    ended_ = !verdict_.ok();
  }
  return ended_ ? verdict_ : absl::OkStatus();
}

absl::Status Job::ForEach(size_t count,
                          absl::FunctionRef<absl::Status(size_t)> body) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  size_t failed = count;
  absl::Status failure;
  const auto work = [&, parent = MemoryBudget::Current()] {
    const MemoryBudget budget(parent);
    for (size_t i = next++; i < count; i = next++) {
      absl::Status status = Call(body, i);
      if (status.ok()) status = Advance(0);
      if (status.ok()) continue;
      next = count;
      const std::scoped_lock lock(mutex);
      if (i < failed) std::tie(failed, failure) = std::pair(i, status);
    }
  };
  std::vector<std::jthread> helpers;
  const size_t workers = std::max<size_t>(std::min(threads_, count), 1);
  if (absl::Status status = StartThreads(workers - 1, std::cref(work), helpers);
      !status.ok()) {
    next = count;
    return status;
  }
  work();
  helpers.clear();
  return failure;
}

}  // namespace aethergraph
