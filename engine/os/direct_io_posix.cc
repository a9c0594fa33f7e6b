// ReadRing without io_uring, which reads one range at a time.

#include <unistd.h>

#include <utility>

#include "absl/memory/memory.h"
#include "engine/base/status.h"
#include "engine/os/direct_io.h"
#include "engine/os/mapping.h"
#include "engine/os/system.h"

namespace aethergraph {

struct ReadRing::Kernel {};

absl::StatusOr<std::unique_ptr<ReadRing>> ReadRing::Create(bool /*sqpoll*/) {
  AG_ASSIGN_OR_RETURN(Buffer buffer, Reserve(kBufferBytes));
  return absl::WrapUnique(new ReadRing(nullptr, std::move(buffer)));
}

ReadRing::ReadRing(std::unique_ptr<Kernel> kernel, Buffer buffer)
    : kernel_(std::move(kernel)), buffer_(std::move(buffer)) {}

ReadRing::~ReadRing() = default;

absl::Status ReadRing::Read(const DirectFile& file,
                            std::span<const Range> ranges, size_t /*longest*/,
                            Done done) {
  for (size_t i = 0; i < ranges.size(); ++i) {
    const auto [begin, end] = ranges[i];
    for (uint64_t at = begin; at < end;) {
      const ssize_t size = os::Uninterrupted([&] {
        return pread(file.descriptor.get(), buffer_.data() + (at - begin),
                     end - at, static_cast<off_t>(at));
      });
      if (size < 0) return CannotRead(begin, errno);
      if (size == 0) return Truncated(at);
      at += size;
    }
    done(i, {buffer_.data(), end - begin});
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
