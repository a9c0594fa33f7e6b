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

// The protocol of sd_notify(3), which spares a dependency on libsystemd.
void Notify(std::string_view state) {
  const char* const socket = std::getenv("NOTIFY_SOCKET");
  if (socket == nullptr) return;
  if (const absl::Status status = SendLocalDatagram(socket, state);
      !status.ok()) {
    spdlog::warn("NOTIFY_SOCKET: {}", status.message());
  }
}

}  // namespace

Lifecycle& Lifecycle::Start(std::chrono::seconds deadline) {
  static absl::NoDestructor<Lifecycle> lifecycle;
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([deadline] { lifecycle->Watch(deadline); }).detach();
  return *lifecycle;
}

void Lifecycle::Ready() {
  const std::scoped_lock lock(mutex_);
  ready_ = true;
  Notify("READY=1");
}

absl::Status Lifecycle::Wait() {
  std::unique_lock lock(mutex_);
  stop_.wait(lock, [&] { return stopping_; });
  return failure_;
}

void Lifecycle::Fail(const absl::Status& status) {
  const std::scoped_lock lock(mutex_);
  failure_.Update(status);
  kill(getpid(), SIGTERM);
}

void Lifecycle::Watch(std::chrono::seconds deadline) {
  const sigset_t signals = StopSignals();
  int received = 0;
  sigwait(&signals, &received);
  std::unique_lock lock(mutex_);
  const absl::Status failure = failure_;
  if (failure.ok()) spdlog::info("stopping on signal {}", received);
  if (!ready_ && failure.ok()) std::_Exit(EXIT_SUCCESS);
  Notify("STOPPING=1");
  stopping_ = true;
  stop_.notify_all();
  lock.unlock();

  std::this_thread::sleep_for(deadline);
  if (!failure.ok()) spdlog::error("{}", failure.message());
  spdlog::warn(
      "still stopping after {} s, so exiting now; no acknowledged write is "
      "lost",
      deadline.count());
  std::_Exit(failure.ok() ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace aethergraph
