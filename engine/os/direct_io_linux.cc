// ReadRing on io_uring.

#include <liburing.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "absl/memory/memory.h"
#include "engine/base/status.h"
#include "engine/os/direct_io.h"
#include "engine/os/mapping.h"

namespace aethergraph {

struct ReadRing::Kernel {
  io_uring ring = {};
  bool tried_to_register = false;
  bool registered = false;  // Whether the kernel has registered the buffer.
};

// The state of one call of Read. The buffer is divided into slots, each with at
// most one read in flight, so the submission queue always has room.
class ReadRing::ReadCall {
 public:
  ReadCall(ReadRing& owner, const DirectFile& file,
           std::span<const Range> ranges, size_t longest)
      : owner_(owner), file_(file), ranges_(ranges), slot_bytes_(longest) {}

  absl::Status Run(Done done) {
    io_uring* const ring = &owner_.kernel_->ring;
    const size_t slots = std::min(kDepth, kBufferBytes / slot_bytes_);
    for (size_t slot = 0; slot < slots; ++slot) StartNext(slot);
    while (in_flight_ > 0) {
      const int submitted = io_uring_submit_and_wait(ring, 1);
      if (submitted < 0 && submitted != -EINTR && submitted != -EAGAIN) {
        return absl::ErrnoToStatus(-submitted, "io_uring failed");
      }
      for (io_uring_cqe* event = nullptr;
           io_uring_peek_cqe(ring, &event) == 0;) {
        const auto [slot, result] = std::pair(event->user_data, event->res);
        io_uring_cqe_seen(ring, event);
        --in_flight_;
        if (status_.ok()) status_ = Complete(slot, result, done);
      }
    }
    return status_;
  }

 private:
  struct Slot {
    size_t range;   // The index of the range that the slot is reading.
    size_t filled;  // The bytes read so far; whole sectors until the end.
  };

  std::byte* BytesOf(size_t slot) const {
    return owner_.buffer_.data() + slot * slot_bytes_;
  }

  // Starts reading the next range into `slot`, if any range is left.
  void StartNext(size_t slot) {
    if (next_range_ == ranges_.size()) return;
    slots_[slot] = {next_range_++, 0};
    Queue(slot);
  }

  // Queues a read of the part of the slot's range that is still missing.
  void Queue(size_t slot) {
    const auto [range, filled] = slots_[slot];
    const uint64_t offset = ranges_[range].begin + filled;
    const auto size = static_cast<unsigned>(
        RoundUp(ranges_[range].end, file_.sector) - offset);
    const int fd = file_.descriptor.get();
    io_uring_sqe* const entry = io_uring_get_sqe(&owner_.kernel_->ring);
    if (owner_.kernel_->registered) {
      io_uring_prep_read_fixed(entry, fd, BytesOf(slot) + filled, size, offset,
                               0);
    } else {
      io_uring_prep_read(entry, fd, BytesOf(slot) + filled, size, offset);
    }
    io_uring_sqe_set_data64(entry, slot);
    ++in_flight_;
  }

  // Handles a finished read, whose `result` is a byte count or a negated errno.
  absl::Status Complete(size_t slot, int result, Done done) {
    auto& [range, filled] = slots_[slot];
    const auto [begin, end] = ranges_[range];
    // The kernel does not always retry a read that a busy device refused.
    if (result == -EAGAIN || result == -EINTR) {
      Queue(slot);
      return absl::OkStatus();
    }
    if (result < 0) return CannotRead(begin, -result);
    filled += result;
    if (begin + filled >= end) {
      done(range, {BytesOf(slot), end - begin});
      StartNext(slot);
    } else if (result > 0 && filled % file_.sector == 0) {
      Queue(slot);
    } else {
      return Truncated(begin + filled);
    }
    return absl::OkStatus();
  }

  ReadRing& owner_;
  const DirectFile& file_;
  const std::span<const Range> ranges_;
  const size_t slot_bytes_;
  std::array<Slot, kDepth> slots_ = {};
  size_t next_range_ = 0;
  size_t in_flight_ = 0;
  // The first error. After it, reads in flight are awaited, but none is
  // started.
  absl::Status status_;
};

absl::StatusOr<std::unique_ptr<ReadRing>> ReadRing::Create(bool sqpoll) {
  AG_ASSIGN_OR_RETURN(Buffer buffer, Reserve(kBufferBytes));
  auto kernel = std::make_unique<Kernel>();
  io_uring_params params = {};
  params.flags = sqpoll ? IORING_SETUP_SQPOLL : 0;
  params.sq_thread_idle = 10;  // Milliseconds.
  // The polling thread may report reads as complete before it frees their
  // submission entries, so it needs spare ones.
  const unsigned entries = sqpoll ? 2 * kDepth : kDepth;
  if (const int error =
          io_uring_queue_init_params(entries, &kernel->ring, &params);
      error < 0) {
    return absl::ErrnoToStatus(-error,
                               sqpoll ? "io_uring with SQPOLL is unavailable"
                                      : "io_uring is unavailable");
  }
  // Before Linux 5.6 there is no IORING_OP_READ, and before 5.11 SQPOLL needs
  // registered files. These feature flags arrived in those versions.
  const unsigned needed =
      sqpoll ? IORING_FEAT_SQPOLL_NONFIXED : IORING_FEAT_RW_CUR_POS;
  auto made =
      absl::WrapUnique(new ReadRing(std::move(kernel), std::move(buffer)));
  if ((params.features & needed) != 0) return made;
  return absl::UnimplementedError("io_uring is too old: it needs Linux 5.11");
}

ReadRing::ReadRing(std::unique_ptr<Kernel> kernel, Buffer buffer)
    : kernel_(std::move(kernel)), buffer_(std::move(buffer)) {}

ReadRing::~ReadRing() { io_uring_queue_exit(&kernel_->ring); }

absl::Status ReadRing::Read(const DirectFile& file,
                            std::span<const Range> ranges, size_t longest,
                            Done done) {
  // Registered memory counts against RLIMIT_MEMLOCK. If registration fails,
  // reads still work, but each has to pin its own pages.
  const iovec whole = {buffer_.data(), buffer_.size()};
  if (!std::exchange(kernel_->tried_to_register, true)) {
    kernel_->registered =
        io_uring_register_buffers(&kernel_->ring, &whole, 1) == 0;
  }
  return ReadCall(*this, file, ranges, longest).Run(done);
}

}  // namespace aethergraph
