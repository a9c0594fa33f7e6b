#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "engine/base/random.h"
#include "engine/os/system.h"

namespace aethergraph::os {
namespace {

// Takes a new descriptor, or the -1 of a call that failed.
Descriptor NotInherited(int fd) {
  if (fd >= 0) fcntl(fd, F_SETFD, FD_CLOEXEC);
  return Descriptor(fd);
}

}  // namespace

bool SyncData(const Descriptor& file) { return SyncAll(file); }

bool SyncAll(const Descriptor& file) {
#ifdef F_FULLFSYNC
  // On macOS, fsync leaves the bytes in the drive's own cache.
  if (fcntl(file.get(), F_FULLFSYNC) == 0) return true;
  if (errno != ENOTSUP && errno != EINVAL) return false;
#endif
  return fsync(file.get()) == 0;
}

void StartWriteback(const Descriptor&) {}

bool AllocateSpace(const Descriptor& file, size_t size) {
  // Without this check, a size that cannot fit would first fill the disk.
  struct statvfs disk = {};
  if (fstatvfs(file.get(), &disk) != 0) return false;
  if (size / disk.f_frsize > disk.f_bavail) {
    errno = ENOSPC;
    return false;
  }
  const std::vector<char> zeros(std::min(size, size_t{1} << 20));
  while (size > 0) {
    const ssize_t written = Uninterrupted([&] {
      return write(file.get(), zeros.data(), std::min(size, zeros.size()));
    });
    if (written < 0) return false;
    size -= written;
  }
  return true;
}

Descriptor OpenUncached(const char* path) {
  Descriptor file(open(path, O_RDONLY | O_CLOEXEC));
#ifdef F_NOCACHE
  if (file.valid()) fcntl(file.get(), F_NOCACHE, 1);
#endif
  return file;
}

Descriptor CreateSealedMemory(size_t size) {
  // macOS allows 31 bytes in the name.
  const std::string name =
      absl::StrCat("/aethergraph-", absl::Hex(Unpredictable()));
  Descriptor memory(shm_open(name.c_str(), O_RDWR | O_CREAT | O_EXCL, 0600));
  if (!memory.valid() || shm_unlink(name.c_str()) != 0 ||
      ftruncate(memory.get(), static_cast<off_t>(size)) != 0) {
    return {};
  }
  return memory;
}

bool CanShrink(const Descriptor&) { return false; }

void FreePages(std::span<std::byte> pages) {
  // If this fails, the old pages stay, which costs only memory.
  [[maybe_unused]] const void* const fresh =
      mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE,
           MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

void UnmapCachedPages(std::span<std::byte> pages) {
  posix_madvise(pages.data(), pages.size(), POSIX_MADV_DONTNEED);
}

void AdviseHugePages(std::span<std::byte>, bool) {}

std::vector<int> AllowedCores() {
  std::vector<int> cores(std::max(1L, sysconf(_SC_NPROCESSORS_ONLN)));
  std::iota(cores.begin(), cores.end(), 0);
  return cores;
}

void PinThread(int) {}

Descriptor OpenSocket(int family, int type) {
  return NotInherited(socket(family, type, 0));
}

Descriptor Accept(const Descriptor& listener) {
  Descriptor peer = NotInherited(accept(listener.get(), nullptr, nullptr));
  if (peer.valid()) fcntl(peer.get(), F_SETFL, O_NONBLOCK);
  return peer;
}

// macOS has no SOCK_SEQPACKET. Each side sends one short message in one call,
// which a stream delivers whole.
int LocalSocketType() { return SOCK_STREAM; }

// Not in TMPDIR, which differs between users and may be too long for a socket.
std::string LocalSocketName(uint64_t id) {
  return absl::StrCat("/tmp/aethergraph-", absl::Hex(id));
}

ssize_t ReceiveMessage(const Descriptor& socket, msghdr& message) {
  const ssize_t size = recvmsg(socket.get(), &message, 0);
  const cmsghdr* const control = size < 0 ? nullptr : CMSG_FIRSTHDR(&message);
  if (control != nullptr && control->cmsg_type == SCM_RIGHTS) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(control), sizeof(fd));
    fcntl(fd, F_SETFD, FD_CLOEXEC);
  }
  return size;
}

size_t ReceiveDatagrams(const Descriptor& socket, std::span<iovec> slots) {
  size_t count = 0;
  for (iovec& slot : slots.first(std::min(slots.size(), kMostDatagrams))) {
    const ssize_t size =
        recv(socket.get(), slot.iov_base, slot.iov_len, MSG_DONTWAIT);
    if (size < 0) break;
    slot.iov_len = size;
    ++count;
  }
  return count;
}

std::optional<uint32_t> DroppedDatagrams(const Descriptor&) {
  return std::nullopt;
}

std::optional<size_t> PathMtu(const Descriptor&, bool) { return std::nullopt; }

}  // namespace aethergraph::os
