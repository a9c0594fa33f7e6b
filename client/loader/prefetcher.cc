#include "client/loader/prefetcher.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <new>
#include <string>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "engine/base/counters.h"
#include "engine/base/mutex.h"
#include "engine/base/status.h"
#include "engine/threads/job.h"
#include "telemetry/trace_parent.h"

namespace aethergraph {
namespace {

Counter hits("prefetch_hits_total", "Batches that were ready when asked for");
Counter misses("prefetch_misses_total", "Batches that had to be waited for");
Latency waiting("prefetch_wait_seconds", "Time spent waiting for a batch");

}  // namespace

// Invariant: taken_ <= claimed_ <= taken_ + ring_.size(), and batch i, once
// made and until taken, is in ring_[i % ring_.size()].
class Prefetcher::Workers {
 public:
  Workers(size_t count, Make make, size_t threads,
          const PrefetchOptions& options)
      : count_(count),
        make_(std::move(make)),
        stats_(options.stats),
        ring_(threads * options.depth) {}

  absl::Status Start(size_t threads) {
    if (count_ == 1) return absl::OkStatus();
    return StartThreads(
        std::min(threads, count_), [this] { Work(); }, threads_);
  }

  ~Workers() {
    const MutexLock lock(mutex_);
    stopping_ = true;
    room_.notify_all();
  }

  absl::StatusOr<std::optional<Batch>> Next(Cancelled cancelled) {
    const auto start = std::chrono::steady_clock::now();
    MutexLock lock(mutex_);
    const bool ready = Slot(taken_).has_value();
    const auto settled = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
      return taken_ == count_ || Slot(taken_).has_value();
    };
    while (!settled()) {
      if (threads_.empty() && claimed_ == 0) {
        claimed_ = 1;
        lock.unlock();
        AG_RETURN_IF_ERROR(MakeAlone(cancelled));
        lock.lock();
      }
      if (made_.wait_for(lock, kCancelPollInterval, settled)) break;
      lock.unlock();  // `cancelled` may take the GIL.
      AG_RETURN_IF_ERROR(CheckCancelled(cancelled));
      lock.lock();
    }
    if (taken_ == count_) return std::nullopt;
    Count(ready, std::chrono::steady_clock::now() - start);
    room_.notify_one();
    return std::exchange(Slot(taken_++), std::nullopt).value_or(Batch());
  }

 private:
  std::optional<absl::StatusOr<Batch>>& Slot(size_t index)
      ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return ring_[index % ring_.size()];
  }

  void Count(bool ready, Latency::Seconds waited) {
    (ready ? hits : misses).Add();
    waiting.Observe(waited);
    if (stats_ == nullptr) return;
    ++(ready ? stats_->hits : stats_->misses);
    stats_->wait_seconds += waited.count();
  }

  absl::StatusOr<Batch> MakeTraced(size_t index, Cancelled cancelled) try {
    std::string own = std::exchange(trace_parent, trace_parent_);
    const absl::Cleanup restore = [&] { trace_parent = std::move(own); };
    return make_(index, cancelled);
  } catch (const std::bad_alloc&) {
    return OutOfMemory();
  }

  // Makes the only batch on the caller's thread. If the caller gives up, the
  // batch is left for the next call.
  absl::Status MakeAlone(Cancelled cancelled) ABSL_LOCKS_EXCLUDED(mutex_) {
    bool gave_up = false;
    absl::StatusOr<Batch> batch =
        MakeTraced(0, [&] { return gave_up = gave_up || cancelled(); });
    const MutexLock lock(mutex_);
    if (gave_up) {
      claimed_ = 0;
    } else {
      Slot(0) = std::move(batch);
      made_.notify_all();
    }
    return CheckCancelled([&] { return gave_up; });
  }

  void Work() {
    MutexLock lock(mutex_);
    while (true) {
      room_.wait(lock, [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
        return stopping_ || claimed_ == count_ ||
               claimed_ < taken_ + ring_.size();
      });
      if (stopping_ || claimed_ == count_) return;
      const size_t index = claimed_++;
      lock.unlock();
      absl::StatusOr<Batch> batch =
          MakeTraced(index, [&] { return stopping_.load(); });
      lock.lock();
      Slot(index) = std::move(batch);
      made_.notify_all();
    }
  }

  const size_t count_;
  const Make make_;
  const std::string trace_parent_ = trace_parent;
  const std::shared_ptr<PrefetchStats> stats_;

  Mutex mutex_;
  std::condition_variable room_;
  std::condition_variable made_;
  std::vector<std::optional<absl::StatusOr<Batch>>> ring_
      ABSL_GUARDED_BY(mutex_);
  size_t claimed_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t taken_ ABSL_GUARDED_BY(mutex_) = 0;
  std::atomic<bool> stopping_ = false;

  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

absl::Status PrefetchOptions::Check() const {
  if (threads > kMaxThreads) {
    return Invalid("a loader has at most ", kMaxThreads, " threads, not ",
                   threads);
  }
  if (depth < 1 || depth > kMaxDepth) {
    return Invalid("the prefetch depth must be from 1 to ", kMaxDepth, ", not ",
                   depth);
  }
  return absl::OkStatus();
}

Prefetcher::Prefetcher(size_t count, Make make,
                       const PrefetchOptions& options) {
  const size_t threads =
      options.threads > 0 ? options.threads : PrefetchOptions::DefaultThreads();
  workers_ =
      std::make_unique<Workers>(count, std::move(make), threads, options);
  started_ = workers_->Start(threads);
  if (!started_.ok()) workers_.reset();
}

Prefetcher::~Prefetcher() {
  if (home_.forked()) {
    std::ignore = workers_.release();  // There are none to join.
  }
}

absl::StatusOr<std::optional<Batch>> Prefetcher::Next(Cancelled cancelled) {
  if (home_.forked()) {
    return absl::FailedPreconditionError(
        "this pass was started before a fork: start a new one in the child, "
        "with iter(loader)");
  }
  AG_RETURN_IF_ERROR(started_);
  return workers_->Next(cancelled);
}

}  // namespace aethergraph
