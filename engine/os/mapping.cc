#include "engine/os/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "engine/base/status.h"
#include "engine/os/system.h"

namespace aethergraph {
namespace {

constexpr size_t kLargestMapping = size_t{1} << 46;

// Returns the distance from `address` up to a multiple of `alignment`.
size_t PaddingTo(const std::byte* address, size_t alignment) {
  return -reinterpret_cast<uintptr_t>(address) % alignment;
}

struct Unmapper {
  void operator()(void* start) const { munmap(start, extent); }

  size_t extent;
  bool is_file;
};

absl::StatusOr<Buffer> Map(size_t size, int protection, int flags, int fd) {
  if (size == 0) return Buffer();
  if (size > kLargestMapping) return OverLimit("cannot map ", size, " bytes");
  // The mapping goes at the first aligned address of a larger reservation.
  const size_t extent = size + kHugePage;
  void* start =
      mmap(nullptr, extent, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return SystemError("cannot map ", size, " bytes");
  std::shared_ptr<void> owner(start, Unmapper{extent, fd >= 0});
  auto* data = static_cast<std::byte*>(start);
  data += PaddingTo(data, kHugePage);
  if (mmap(data, size, protection, flags | MAP_FIXED, fd, 0) == MAP_FAILED) {
    return SystemError("cannot map ", size, " bytes");
  }
  os::AdviseHugePages({data, size}, true);
  return Buffer(std::move(owner), {data, size});
}

absl::StatusOr<struct stat> Stat(const Descriptor& file) {
  struct stat info = {};
  if (fstat(file.get(), &info) != 0) return SystemError("cannot stat");
  return info;
}

}  // namespace

size_t PageBytes() { return sysconf(_SC_PAGESIZE); }

absl::StatusOr<Buffer> MapMemory(size_t size) {
  return Map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

absl::StatusOr<Buffer> MapTemporaryFile(const std::filesystem::path& directory,
                                        size_t size) {
  std::string name = directory / absl::StrCat(kTemporaryFilePrefix, "XXXXXX");
  const Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  // An import may clear the name first, as if a killed process had left it.
  if (!file.valid() || (unlink(name.c_str()) != 0 && errno != ENOENT)) {
    return SystemError("cannot make a temporary file in ", directory.native());
  }
  // Allocate the space now, or a full disk would raise SIGBUS at a later store.
  if (!os::AllocateSpace(file, std::min(size, kLargestMapping))) {
    return SystemError("cannot make a temporary file of ", size, " bytes in ",
                       directory.native());
  }
  return Map(size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get());
}

absl::StatusOr<Buffer> Reserve(size_t size) {
  return Map(size, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

absl::StatusOr<Buffer> MapFile(const std::filesystem::path& path) {
  // Without O_NONBLOCK, a path that names a pipe would wait for its writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file.valid()) return SystemError("cannot open");
  AG_ASSIGN_OR_RETURN(const struct stat info, Stat(file));
  if (!S_ISREG(info.st_mode)) return Invalid("not a regular file");
  return Map(info.st_size, PROT_READ, MAP_SHARED, file.get());
}

absl::StatusOr<Descriptor> CreateSharedMemory(size_t size) {
  Descriptor memory = os::CreateSealedMemory(size);
  if (!memory.valid()) {
    return SystemError("cannot create ", size, " bytes of shared memory");
  }
  return memory;
}

absl::StatusOr<Buffer> MapSharedMemory(const Descriptor& memory) {
  if (os::CanShrink(memory)) {
    return Invalid("the size of the shared memory is not sealed");
  }
  AG_ASSIGN_OR_RETURN(const struct stat info, Stat(memory));
  return Map(info.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, memory.get());
}

void Discard(std::span<std::byte> bytes) {
  const size_t padding = PaddingTo(bytes.data(), PageBytes());
  if (bytes.size() < padding + PageBytes()) return;
  const size_t size = (bytes.size() - padding) / PageBytes() * PageBytes();
  os::FreePages(bytes.subspan(padding, size));
}

void ReleasePages(const Buffer& bytes) {
  const auto* const mapping = std::get_deleter<Unmapper>(bytes.owner());
  if (mapping == nullptr || !mapping->is_file) return;
  // A fault also maps the pages around it, up to a huge page.
  const size_t before = reinterpret_cast<uintptr_t>(bytes.data()) % kHugePage;
  os::UnmapCachedPages({bytes.data() - before, before + bytes.size()});
}

void SetPageSize(std::span<std::byte> bytes, PageSize size) {
  os::AdviseHugePages(bytes, size == PageSize::kHuge);
}

}  // namespace aethergraph
