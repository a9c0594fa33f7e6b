#include "server/shared_memory_hub.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/memory/memory.h"
#include "engine/base/cancel.h"
#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/os/local_socket.h"
#include "server/address_space.h"
#include "spdlog/spdlog.h"

namespace aethergraph {

void SharedMemorySession::Settle(const v1::SharedMemoryState& state) {
  // No correct client has this many open calls, and searching them for each
  // loan would take long.
  if (std::cmp_greater(state.open_calls_size(), BlockPool::kMaxBlocks)) return;
  const MutexLock lock(mutex_);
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
  const MutexLock lock(mutex_);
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
  StopListening(listener_, socket_id_);
}

std::shared_ptr<SharedMemorySession> SharedMemoryHub::Find(uint64_t id) {
  const MutexLock lock(mutex_);
  const auto found = sessions_.find(id);
  return found == sessions_.end() ? nullptr : found->second;
}

void SharedMemoryHub::Serve(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::vector<int> sockets;
    sockets.reserve(clients_.size() + awaiting_key_.size() + 1);
    for (const auto& [fd, client] : clients_) sockets.push_back(fd);
    for (const Descriptor& socket : awaiting_key_) {
      sockets.push_back(socket.get());
    }
    // The listener comes last, because accepting may close another socket.
    sockets.push_back(listener_.get());
    for (const int fd : WaitReadable(sockets)) {
      if (clients_.contains(fd)) {
        // A client sends nothing after its key, so this one has closed.
        CloseSession(fd);
      } else if (fd != listener_.get()) {
        AnswerKey(fd);
      } else if (const absl::Status status = AcceptConnection();
                 !status.ok() && !stop.stop_requested()) {
        spdlog::warn("no shared memory for a client: {}", status.message());
        // If descriptors have run out, the listener stays readable, and without
        // a pause this loop would spin.
        std::this_thread::sleep_for(kCancelPollInterval);
      }
    }
    session_count_.Set(static_cast<double>(clients_.size()));
  }
}

absl::Status SharedMemoryHub::AcceptConnection() {
  AG_ASSIGN_OR_RETURN(Descriptor socket, AcceptLocal(listener_));
  if (awaiting_key_.size() == kMaxSessions) {
    SendRefusal(awaiting_key_.front(),
                "too many clients are connecting to the daemon at once");
    awaiting_key_.pop_front();
  }
  awaiting_key_.push_back(std::move(socket));
  return absl::OkStatus();
}

void SharedMemoryHub::AnswerKey(int fd) {
  const auto found = std::ranges::find(awaiting_key_, fd, &Descriptor::get);
  Descriptor socket = std::move(*found);
  awaiting_key_.erase(found);
  if (ReceiveNumber(socket) != key_) {
    // Anyone on the host can cause this, so it is not logged.
    SendRefusal(socket, "the daemon does not know the key");
  } else if (const absl::Status status = OpenSession(socket); !status.ok()) {
    spdlog::warn("no shared memory for a client: {}", status.message());
    SendRefusal(socket, status.message());
  }
}

absl::Status SharedMemoryHub::OpenSession(Descriptor& socket) {
  if (clients_.size() == kMaxSessions) {
    return OverLimit("the daemon has ", kMaxSessions,
                     " shared-memory clients, which is the limit");
  }
  constexpr std::string_view kNoRegion =
      "the daemon cannot make another region of --pool-size";
  AG_RETURN_IF_ERROR(At(kNoRegion, CheckRoomForPool(region_bytes_)));
  AG_ASSIGN_OR_RETURN(const Descriptor memory,
                      At(kNoRegion, CreateSharedMemory(region_bytes_)));
  AG_ASSIGN_OR_RETURN(const Buffer region,
                      At(kNoRegion, MapSharedMemory(memory)));
  const uint64_t id = Unpredictable();
  // The lock makes the client's first call wait until its session is recorded.
  const MutexLock lock(mutex_);
  AG_RETURN_IF_ERROR(SendDescriptor(socket, id, memory));
  sessions_[id] = std::make_shared<SharedMemorySession>(region);
  const int fd = socket.get();
  clients_[fd] = {std::move(socket), id};
  return absl::OkStatus();
}

void SharedMemoryHub::CloseSession(int fd) {
  const uint64_t id = clients_.extract(fd).mapped().session;
  MutexLock lock(mutex_);
  const auto session = sessions_.extract(id);
  // The session is freed outside the lock, as unmapping gigabytes takes a
  // while.
  lock.unlock();
}

}  // namespace aethergraph
