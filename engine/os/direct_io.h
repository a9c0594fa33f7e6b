// Reads that bypass the page cache. On Linux they go many at a time through
// io_uring, and elsewhere one at a time.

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

namespace aethergraph {

// A file that is open with O_DIRECT.
struct DirectFile {
  static absl::StatusOr<DirectFile> Open(const std::filesystem::path& path);

  Descriptor descriptor;
  size_t sector = 0;  // The bytes to which every read must be aligned.
};

// An io_uring and the buffer that it reads into. Only one thread may use it at
// a time, and a forked child must not use its parent's.
class ReadRing {
 public:
  static constexpr size_t kDepth = 128;  // The most reads in flight at once.
  static constexpr size_t kBufferBytes = size_t{2} << 20;

  // The bytes [begin, end) of a file. `begin` is a multiple of the sector size.
  struct Range {
    uint64_t begin;
    uint64_t end;
  };
  using Done = absl::FunctionRef<void(size_t, std::span<const std::byte>)>;

  // With `sqpoll`, a kernel thread polls the submission queue, which saves
  // system calls.
  static absl::StatusOr<std::unique_ptr<ReadRing>> Create(bool sqpoll);
  ~ReadRing();

  // Reads the ranges and calls `done(i, bytes)` for each ranges[i], in any
  // order. The bytes are valid only during that call. No range may be longer
  // than `longest`, which must be a multiple of the sector size and at most
  // kBufferBytes. After an error the ring may only be destroyed.
  absl::Status Read(const DirectFile& file, std::span<const Range> ranges,
                    size_t longest, Done done);

  // Whether this process inherited the ring through fork().
  bool forked() const { return home_.forked(); }

 private:
  struct Kernel;  // The kernel's part of the ring.
  class ReadCall;

  ReadRing(std::unique_ptr<Kernel> kernel, Buffer buffer);

  static absl::Status CannotRead(uint64_t offset, int error);
  static absl::Status Truncated(uint64_t offset);

  const HomeProcess home_;
  const std::unique_ptr<Kernel> kernel_;
  const Buffer buffer_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_DIRECT_IO_H_
