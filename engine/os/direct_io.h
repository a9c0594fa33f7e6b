// Reads that bypass the page cache, many at a time, through io_uring.

#ifndef AETHERGRAPH_ENGINE_OS_DIRECT_IO_H_
#define AETHERGRAPH_ENGINE_OS_DIRECT_IO_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/os/descriptor.h"
#include "engine/os/process.h"

struct io_uring;

namespace aethergraph {

// A file that is open with O_DIRECT.
struct DirectFile {
  static absl::StatusOr<DirectFile> Open(const std::filesystem::path& path);

  Descriptor descriptor;
  size_t sector = 0;  // Reads start and end on multiples of it.
};

// An io_uring and its registered buffer. For one thread at a time, and not for
// a forked child.
class ReadRing {
 public:
  static constexpr size_t kDepth = 128;
  static constexpr size_t kBufferBytes = size_t{2} << 20;

  // Bytes of a file. `begin` is on a sector.
  struct Range {
    uint64_t begin;
    uint64_t end;
  };
  using Done = absl::FunctionRef<void(size_t, std::span<const std::byte>)>;

  // With `sqpoll`, a kernel thread takes the reads from the queue.
  static absl::StatusOr<std::unique_ptr<ReadRing>> Create(bool sqpoll);
  ~ReadRing();

  // Calls `done(i, bytes)` for each of the ranges, in any order. None is longer
  // than `longest`, which is whole sectors and fits the buffer. After an error
  // the ring may only be destroyed.
  absl::Status Read(const DirectFile& file, std::span<const Range> ranges,
                    size_t longest, Done done);

  bool forked() const { return home_.forked(); }

 private:
  class Batch;

  ReadRing(std::unique_ptr<io_uring> ring, Buffer buffer);

  const HomeProcess home_;
  const std::unique_ptr<io_uring> ring_;
  const Buffer buffer_;
  bool used_ = false;
  bool registered_ = false;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_DIRECT_IO_H_
