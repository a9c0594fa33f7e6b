#include "engine/base/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <fstream>
#include <memory>
#include <new>
#include <string>
#include <utility>

#include "engine/base/status.h"

namespace aethergraph {
namespace {

constexpr size_t kLargestMapping = size_t{1} << 46;

size_t PageBytes() { return sysconf(_SC_PAGESIZE); }

size_t PaddingTo(const std::byte* address, size_t alignment) {
  return -reinterpret_cast<uintptr_t>(address) % alignment;
}

absl::StatusOr<Buffer> Map(size_t size, int protection, int flags, int fd) {
  if (size == 0) return Buffer();
  if (size > kLargestMapping) return OverLimit("cannot map ", size, " bytes");
  // The mapping goes at the first aligned address of a larger reservation.
  const size_t extent = size + kHugePage;
  void* start =
      mmap(nullptr, extent, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return SystemError("cannot map ", size, " bytes");
  std::shared_ptr<void> owner(start, [extent](void* p) { munmap(p, extent); });
  auto* data = static_cast<std::byte*>(start);
  data += PaddingTo(data, kHugePage);
  if (mmap(data, size, protection, flags | MAP_FIXED, fd, 0) == MAP_FAILED) {
    return SystemError("cannot map ", size, " bytes");
  }
  madvise(data, size, MADV_HUGEPAGE);  // Only advice: small pages work too.
  return Buffer(std::move(owner), {data, size});
}

absl::StatusOr<size_t> RegularFileSize(const Descriptor& file) {
  struct stat info = {};
  if (fstat(file.get(), &info) != 0) return SystemError("cannot stat");
  if (!S_ISREG(info.st_mode)) return Invalid("not a regular file");
  return static_cast<size_t>(info.st_size);
}

absl::StatusOr<Buffer> MapMemory(size_t size) {
  return Map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

absl::StatusOr<Buffer> MapTemporaryFile(const std::filesystem::path& directory,
                                        size_t size) {
  std::string name = directory / "aeth-spill-XXXXXX";
  const Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  if (!file.valid() || unlink(name.c_str()) != 0) {
    return SystemError("cannot make a temporary file in ", directory.native());
  }
  // Without this, a full disk would be a SIGBUS at some later store.
  int error = EINTR;
  while (error == EINTR) {
    error = posix_fallocate(
        file.get(), 0, static_cast<off_t>(std::min(size, kLargestMapping)));
  }
  if (error != 0) {
    return absl::ErrnoToStatus(
        error, absl::StrCat("cannot make a temporary file of ", size,
                            " bytes in ", directory.native()));
  }
  return Map(size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get());
}

thread_local const MemoryBudget* current_budget = nullptr;

}  // namespace

struct MemoryBudget::Account {
  const uint64_t bytes;
  const std::filesystem::path directory;
  std::atomic<uint64_t> used = 0;
};

MemoryBudget::MemoryBudget(uint64_t bytes, std::filesystem::path directory)
    : account_(std::make_shared<Account>(bytes, std::move(directory))),
      outer_(std::exchange(current_budget, this)) {}

MemoryBudget::MemoryBudget(const MemoryBudget* other)
    : outer_(std::exchange(current_budget, other)) {}

MemoryBudget::~MemoryBudget() { current_budget = outer_; }

const MemoryBudget* MemoryBudget::Current() { return current_budget; }

absl::StatusOr<Buffer> MemoryBudget::Allocate(size_t size,
                                              Access access) const {
  const uint64_t room = account_->bytes / (access == Access::kRandom ? 1 : 2);
  uint64_t used = account_->used;
  do {
    if (size > room || used > room - size) {
      return MapTemporaryFile(account_->directory, size);
    }
  } while (!account_->used.compare_exchange_weak(used, used + size));
  const absl::StatusOr<Buffer> block = MapMemory(size);
  std::shared_ptr<void> owner(nullptr, [account = account_, block, size](
                                           void*) { account->used -= size; });
  AG_RETURN_IF_ERROR(block.status());
  return Buffer(std::move(owner), block->bytes());
}

absl::StatusOr<Buffer> Allocate(size_t size, Access access) {
  if (size > kLargestHeapBlock) {
    return current_budget != nullptr ? current_budget->Allocate(size, access)
                                     : MapMemory(size);
  }
  static constexpr std::align_val_t kAlignment{kCacheLine};
  auto* data = static_cast<std::byte*>(operator new(size, kAlignment));
  std::memset(data, 0, size);
  return Buffer({data, [](void* p) { operator delete(p, kAlignment); }},
                {data, size});
}

absl::StatusOr<Buffer> CopyOf(std::span<const std::byte> bytes) {
  AG_ASSIGN_OR_RETURN(Buffer copy, Allocate(bytes.size()));
  std::ranges::copy(bytes, copy.data());
  return copy;
}

absl::StatusOr<Buffer> Reserve(size_t size) {
  return Map(size, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

absl::StatusOr<Buffer> MapFile(const std::filesystem::path& path) {
  // Without O_NONBLOCK, a path that names a pipe would wait for its writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file.valid()) return SystemError("cannot open");
  AG_ASSIGN_OR_RETURN(const size_t size, RegularFileSize(file));
  return Map(size, PROT_READ, MAP_SHARED, file.get());
}

absl::StatusOr<Descriptor> CreateSharedMemory(size_t size) {
  Descriptor memory(
      memfd_create("aethergraph", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory.valid() ||
      ftruncate(memory.get(), static_cast<off_t>(size)) != 0 ||
      fcntl(memory.get(), F_ADD_SEALS,
            F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return SystemError("cannot create ", size, " bytes of shared memory");
  }
  return memory;
}

absl::StatusOr<Buffer> MapSharedMemory(const Descriptor& memory) {
  const int seals = fcntl(memory.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0) {
    return Invalid("the size of the shared memory is not sealed");
  }
  AG_ASSIGN_OR_RETURN(const size_t size, RegularFileSize(memory));
  return Map(size, PROT_READ | PROT_WRITE, MAP_SHARED, memory.get());
}

void Discard(std::span<std::byte> bytes) {
  const size_t padding = PaddingTo(bytes.data(), PageBytes());
  if (bytes.size() < padding + PageBytes()) return;
  const size_t size = (bytes.size() - padding) / PageBytes() * PageBytes();
  // The first frees shared pages and refuses private ones; the second frees
  // private ones.
  if (madvise(bytes.data() + padding, size, MADV_REMOVE) != 0) {
    madvise(bytes.data() + padding, size, MADV_DONTNEED);
  }
}

void SetPageSize(std::span<std::byte> bytes, PageSize size) {
  madvise(bytes.data(), bytes.size(),
          size == PageSize::kHuge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

uint64_t MemoryLimit() {
  uint64_t limit = 0;
  // A container sees its own control group at the root. "max" means no limit.
  const bool limited = !!(std::ifstream("/sys/fs/cgroup/memory.max") >> limit);
  const uint64_t physical = sysconf(_SC_PHYS_PAGES) * PageBytes();
  return limited ? std::min(limit, physical) : physical;
}

}  // namespace aethergraph
