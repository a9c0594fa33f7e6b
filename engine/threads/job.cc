#include "engine/threads/job.h"

#include <algorithm>
#include <new>
#include <system_error>
#include <vector>

#include "engine/base/mutex.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

absl::Status CallCatchingBadAlloc(absl::FunctionRef<absl::Status(size_t)> body,
                                  size_t i) try {
  return body(i);
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

// Of the errors that several threads report, keeps that of the lowest index.
class FirstError {
 public:
  void Report(size_t index, const absl::Status& status) {
    const MutexLock lock(mutex_);
    if (index >= index_) return;
    index_ = index;
    status_ = status;
  }

  absl::Status status() const {
    const MutexLock lock(mutex_);
    return status_;
  }

 private:
  mutable Mutex mutex_;
  size_t index_ ABSL_GUARDED_BY(mutex_) = SIZE_MAX;
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
};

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
    watcher_status_ =
        watcher_(stage_, static_cast<double>(std::min(done, total_)) /
                             std::max(static_cast<double>(total_), 1.0));
    ended_ = !watcher_status_.ok();
  }
  return ended_ ? watcher_status_ : absl::OkStatus();
}

absl::Status Job::ForEach(size_t count,
                          absl::FunctionRef<absl::Status(size_t)> body) {
  // The helpers may do all the work, and they never call the watcher.
  AG_RETURN_IF_ERROR(Advance(0));
  std::atomic<size_t> next = 0;
  FirstError first_error;
  const auto work = [&, parent = MemoryBudget::Current()] {
    const MemoryBudget budget(parent);
    for (size_t i = next++; i < count; i = next++) {
      absl::Status status = CallCatchingBadAlloc(body, i);
      if (status.ok()) status = Advance(0);
      if (status.ok()) continue;
      next = count;
      first_error.Report(i, status);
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
  return first_error.status();
}

}  // namespace aethergraph
