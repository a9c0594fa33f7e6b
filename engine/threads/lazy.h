// A value that takes long to build, such as an index, and that is built once,
// when it is first needed.
//
// Thread-safe. No lock is held during a build, so it holds up only the callers
// that need this value, and it does not hold up fork(). A forked child starts
// an unfinished build again.

#ifndef AETHERGRAPH_ENGINE_THREADS_LAZY_H_
#define AETHERGRAPH_ENGINE_THREADS_LAZY_H_

#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <new>
#include <optional>
#include <string_view>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/cancel.h"
#include "engine/base/mutex.h"
#include "engine/base/status.h"
#include "engine/os/process.h"
#include "engine/threads/job.h"

namespace aethergraph {

template <class T>
class Lazy {
 public:
  // It may run on another thread and outlive the call that passed it, so it
  // must own all that it reads. It should advance the job now and then, and
  // stop if that fails.
  using Build = std::function<absl::StatusOr<T>(Job&)>;

  // Starts with `value`, if there is one.
  explicit Lazy(std::optional<T> value = std::nullopt)
      : value_(std::move(value)), built_(value_ ? &*value_ : nullptr) {}

  // Stops a build that is under way.
  ~Lazy() {
    stopping_ = true;
    DropAttempt();
  }

  // Returns the value if it exists already, or else null. It takes no lock.
  const T* IfBuilt() const { return built_.load(std::memory_order_acquire); }

  // Returns the value, and builds it if necessary. An error is remembered,
  // unless it is a lack of memory, which may pass.
  //
  // A caller that gives `cancelled` can stop waiting. The build then goes on,
  // so that even callers with short deadlines get the value in the end.
  absl::StatusOr<const T*> Get(const Build& build,
                               std::optional<Cancelled> cancelled = {}) {
    if (const T* value = IfBuilt()) return value;
    const auto [attempt, first] = Join();
    if (first && !(cancelled && StartInBackground(build, *attempt))) {
      attempt->promise.set_value(Run(build, NeverCancelled));
    }
    AG_RETURN_IF_ERROR(
        Await(*attempt, [&] { return cancelled && (*cancelled)(); }));
    AG_RETURN_IF_ERROR(attempt->result.get());
    return IfBuilt();
  }

  // Like Get, for a build that borrows what it reads, and so must end with the
  // call. If its caller cancels it, the next one who waits starts again.
  absl::StatusOr<const T*> GetOnThisThread(const Build& build,
                                           Cancelled cancelled) {
    while (IfBuilt() == nullptr) {
      const auto [attempt, first] = Join();
      if (first) attempt->promise.set_value(Run(build, cancelled));
      AG_RETURN_IF_ERROR(Await(*attempt, cancelled));
      const absl::Status& status = attempt->result.get();
      if (first || !absl::IsCancelled(status)) AG_RETURN_IF_ERROR(status);
    }
    return IfBuilt();
  }

 private:
  struct Attempt {
    bool EndsWithin(std::chrono::milliseconds time) const {
      return result.wait_for(time) == std::future_status::ready;
    }
    // Whether another attempt should take this one's place.
    bool IsOver() const {
      return home.forked() ||
             (EndsWithin({}) && (absl::IsResourceExhausted(result.get()) ||
                                 absl::IsCancelled(result.get())));
    }

    HomeProcess home;
    std::promise<absl::Status> promise;
    std::shared_future<absl::Status> result = promise.get_future();
    std::vector<std::jthread> thread;
  };

  // Returns the attempt to wait for, and whether the caller must carry it out.
  std::pair<std::shared_ptr<Attempt>, bool> Join() {
    const MutexLock lock(ForkSafeMutex<Job>());
    const bool first = attempt_ == nullptr || attempt_->IsOver();
    if (first) {
      DropAttempt();
      attempt_ = std::make_shared<Attempt>();
    }
    return {attempt_, first};
  }

  static absl::Status Await(const Attempt& attempt, Cancelled cancelled) {
    while (!attempt.EndsWithin(kCancelPollInterval)) {
      AG_RETURN_IF_ERROR(CheckCancelled(cancelled));
    }
    return absl::OkStatus();
  }

  void DropAttempt() {
    // A forked child has no thread to join.
    if (attempt_ != nullptr && attempt_->home.forked()) {
      std::ignore = new (std::nothrow) auto(std::move(attempt_));
    }
    attempt_.reset();
  }

  // Returns false if the system has no thread to give.
  bool StartInBackground(const Build& build, Attempt& attempt) try {
    const auto work = [this, build, &attempt] {
      attempt.promise.set_value(Run(build, NeverCancelled));
    };
    return StartThreads(1, work, attempt.thread).ok();
  } catch (const std::bad_alloc&) {
    return false;
  }

  absl::Status Run(const Build& build, Cancelled cancelled) try {
    Job job(1, [&](std::string_view, double) {
      return CheckCancelled([&] { return stopping_.load() || cancelled(); });
    });
    AG_ASSIGN_OR_RETURN(T value, build(job));
    // The lock keeps a forked child from seeing half of the value.
    const MutexLock lock(ForkSafeMutex<Job>());
    if (!value_) value_.emplace(std::move(value));
    built_.store(&*value_, std::memory_order_release);
    return absl::OkStatus();
  } catch (const std::bad_alloc&) {
    return OutOfMemory();
  }

  // Outside the destructor, these two change only under ForkSafeMutex<Job>().
  std::optional<T> value_;
  std::shared_ptr<Attempt> attempt_;
  std::atomic<const T*> built_;
  std::atomic<bool> stopping_ = false;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_THREADS_LAZY_H_
