#include "engine/os/direct_io.h"

#include <unistd.h>

#include <array>
#include <utility>

#include "engine/base/status.h"
#include "engine/os/system.h"

namespace aethergraph {

absl::StatusOr<DirectFile> DirectFile::Open(const std::filesystem::path& path) {
  Descriptor file = os::OpenUncached(path.c_str());
  // Few kernels report the alignment that a file needs, but all refuse a read
  // that is not aligned enough, so try the usual sector sizes.
  alignas(4096) std::array<std::byte, 4096> block;
  for (const size_t sector : {size_t{512}, block.size()}) {
    if (file.valid() && pread(file.get(), block.data(), sector, 0) >= 0) {
      return DirectFile{std::move(file), sector};
    }
  }
  return SystemError("O_DIRECT is unavailable");
}

absl::Status ReadRing::CannotRead(uint64_t offset, int error) {
  return Corrupt(
      absl::ErrnoToStatus(error, absl::StrCat("cannot read at offset ", offset))
          .message());
}

absl::Status ReadRing::Truncated(uint64_t offset) {
  return Corrupt("short read: there is nothing at offset ", offset,
                 "; the file has been truncated");
}

}  // namespace aethergraph
