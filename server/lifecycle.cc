#include "server/lifecycle.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string_view>
#include <thread>

#include "absl/base/no_destructor.h"
#include "engine/os/local_socket.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  return signals;
}

// Speaks the protocol of sd_notify(3), to avoid a dependency on libsystemd.
void NotifySystemd(std::string_view state) {
  const char* const socket = std::getenv("NOTIFY_SOCKET");
  if (socket == nullptr) return;
  if (const absl::Status status = SendLocalDatagram(socket, state);
      !status.ok()) {
    spdlog::warn("NOTIFY_SOCKET: {}", status.message());
  }
}

}  // namespace

Lifecycle& Lifecycle::Start(std::chrono::seconds shutdown_deadline) {
  static absl::NoDestructor<Lifecycle> lifecycle;
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([shutdown_deadline] {
    lifecycle->HandleStopSignal(shutdown_deadline);
  }).detach();
  return *lifecycle;
}

void Lifecycle::Ready() {
  const MutexLock lock(mutex_);
  ready_ = true;
  NotifySystemd("READY=1");
}

absl::Status Lifecycle::Wait() {
  MutexLock lock(mutex_);
  stopping_changed_.wait(
      lock, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stopping_; });
  return failure_;
}

void Lifecycle::Fail(const absl::Status& status) {
  const MutexLock lock(mutex_);
  failure_.Update(status);
  kill(getpid(), SIGTERM);
}

void Lifecycle::HandleStopSignal(std::chrono::seconds shutdown_deadline) {
  const sigset_t signals = StopSignals();
  int received = 0;
  sigwait(&signals, &received);
  MutexLock lock(mutex_);
  const absl::Status failure = failure_;
  if (failure.ok()) spdlog::info("stopping on signal {}", received);
  if (!ready_ && failure.ok()) std::_Exit(EXIT_SUCCESS);
  NotifySystemd("STOPPING=1");
  stopping_ = true;
  stopping_changed_.notify_all();
  lock.unlock();

  std::this_thread::sleep_for(shutdown_deadline);
  if (!failure.ok()) spdlog::error("{}", failure.message());
  spdlog::warn(
      "still stopping after {} s, so exiting now; no acknowledged write is "
      "lost",
      shutdown_deadline.count());
  std::_Exit(failure.ok() ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace aethergraph
