#include "server/shared_memory_hub.h"

#include <algorithm>
#include <utility>

#include "absl/memory/memory.h"
#include "engine/base/cancel.h"
#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/os/local_socket.h"
#include "spdlog/spdlog.h"

namespace aethergraph {

void SharedMemorySession::Settle(const v1::SharedMemoryState& state) {
  // No honest client has more, and each loan is looked up in them.
  if (std::cmp_greater(state.open_calls_size(), BlockPool::kMaxBlocks)) return;
  const std::scoped_lock lock(mutex_);
  std::erase_if(loans_, [&](const Loan& loan) {
    return loan.call < state.call() &&
           !std::ranges::contains(state.open_calls(), loan.call) &&
           !std::ranges::binary_search(state.held_offsets(), loan.offset);
  });
}

std::optional<uint64_t> SharedMemorySession::Lend(uint64_t call,
                                                  const Buffer& block) {
  constexpr size_t kSmallestLoan = 4096;
  const std::optional<uint64_t> offset = pool_.OffsetOf(block);
  if (!offset || block.size() < kSmallestLoan) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  loans_.push_back({call, *offset, block});
  return offset;
}

absl::StatusOr<std::unique_ptr<SharedMemoryHub>> SharedMemoryHub::Start(
    size_t region_bytes, prometheus::Gauge& session_count) {
  const uint64_t socket_id = Unpredictable();
  AG_ASSIGN_OR_RETURN(Descriptor listener, ListenLocal(socket_id));
  return absl::WrapUnique(new SharedMemoryHub(socket_id, std::move(listener),
                                              region_bytes, session_count));
}

SharedMemoryHub::SharedMemoryHub(uint64_t socket_id, Descriptor listener,
                                 size_t region_bytes,
                                 prometheus::Gauge& session_count)
    : socket_id_(socket_id),
      key_(Unpredictable()),
      listener_(std::move(listener)),
      region_bytes_(region_bytes),
      session_count_(session_count),
      thread_([this](const std::stop_token& stop) { Serve(stop); }) {}

SharedMemoryHub::~SharedMemoryHub() {
  thread_.request_stop();
  Interrupt(listener_);
}

std::shared_ptr<SharedMemorySession> SharedMemoryHub::Find(uint64_t id) {
  const std::scoped_lock lock(mutex_);
  const auto found = sessions_.find(id);
  return found == sessions_.end() ? nullptr : found->second;
}

void SharedMemoryHub::Serve(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::vector<int> sockets;
    sockets.reserve(clients_.size() + waiting_.size() + 1);
    for (const auto& [socket, client] : clients_) sockets.push_back(socket);
    for (const Descriptor& socket : waiting_) sockets.push_back(socket.get());
    sockets.push_back(listener_.get());  // Last, as Accept may close another.
    for (const int socket : WaitReadable(sockets)) {
      if (clients_.contains(socket)) {
        Dismiss(socket);  // They send nothing more, so this one has closed.
      } else if (const absl::Status status =
                     socket == listener_.get() ? Accept() : Admit(socket);
                 !status.ok() && !stop.stop_requested()) {
        spdlog::warn("no shared memory for a client: {}", status.message());
        // Out of descriptors, the listener would stay readable.
        std::this_thread::sleep_for(kCancelPollInterval);
      }
    }
    session_count_.Set(static_cast<double>(clients_.size()));
  }
}

absl::Status SharedMemoryHub::Accept() {
  AG_ASSIGN_OR_RETURN(Descriptor socket, AcceptLocal(listener_));
  if (waiting_.size() == kMaxSessions) waiting_.pop_front();
  waiting_.push_back(std::move(socket));
  return absl::OkStatus();
}

absl::Status SharedMemoryHub::Admit(int waiting) {
  const auto place = std::ranges::find(waiting_, waiting, &Descriptor::get);
  Descriptor socket = std::move(*place);
  waiting_.erase(place);
  if (ReceiveLabel(socket) != key_) return absl::OkStatus();
  if (clients_.size() == kMaxSessions) {
    return OverLimit("all ", kMaxSessions, " sessions are in use");
  }
  AG_ASSIGN_OR_RETURN(const Descriptor memory,
                      CreateSharedMemory(region_bytes_));
  AG_ASSIGN_OR_RETURN(const Buffer region, MapSharedMemory(memory));
  const uint64_t id = Unpredictable();
  // The lock keeps the client's first call from arriving before its session.
  const std::scoped_lock lock(mutex_);
  AG_RETURN_IF_ERROR(SendDescriptor(socket, id, memory));
  sessions_[id] = std::make_shared<SharedMemorySession>(region);
  const int key = socket.get();
  clients_[key] = {std::move(socket), id};
  return absl::OkStatus();
}

void SharedMemoryHub::Dismiss(int socket) {
  const uint64_t id = clients_.extract(socket).mapped().session;
  std::unique_lock lock(mutex_);
  const auto session = sessions_.extract(id);
  lock.unlock();  // Freeing gigabytes takes a while.
}

}  // namespace aethergraph
