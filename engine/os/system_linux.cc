#include <fcntl.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "engine/os/system.h"

namespace aethergraph::os {

bool SyncData(const Descriptor& file) { return fdatasync(file.get()) == 0; }

bool SyncAll(const Descriptor& file) { return fsync(file.get()) == 0; }

void StartWriteback(const Descriptor& file) {
  sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
}

bool AllocateSpace(const Descriptor& file, size_t size) {
  do {
    errno = posix_fallocate(file.get(), 0, static_cast<off_t>(size));
  } while (errno == EINTR);
  return errno == 0;
}

Descriptor OpenUncached(const char* path) {
  return Descriptor(open(path, O_RDONLY | O_DIRECT | O_CLOEXEC));
}

Descriptor CreateSealedMemory(size_t size) {
  Descriptor memory(
      memfd_create("aethergraph", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory.valid() ||
      ftruncate(memory.get(), static_cast<off_t>(size)) != 0 ||
      fcntl(memory.get(), F_ADD_SEALS,
            F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return {};
  }
  return memory;
}

bool CanShrink(const Descriptor& memory) {
  const int seals = fcntl(memory.get(), F_GET_SEALS);
  return seals < 0 || (seals & F_SEAL_SHRINK) == 0;
}

void FreePages(std::span<std::byte> pages) {
  // MADV_REMOVE frees shared pages but fails on private ones, which
  // MADV_DONTNEED frees.
  if (madvise(pages.data(), pages.size(), MADV_REMOVE) != 0) {
    madvise(pages.data(), pages.size(), MADV_DONTNEED);
  }
}

void UnmapCachedPages(std::span<std::byte> pages) {
  madvise(pages.data(), pages.size(), MADV_DONTNEED);
}

void AdviseHugePages(std::span<std::byte> pages, bool huge) {
  madvise(pages.data(), pages.size(), huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

std::vector<int> AllowedCores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return {0};
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

void PinThread(int core) {
  cpu_set_t only = {};
  CPU_SET(core, &only);
  sched_setaffinity(0, sizeof(only), &only);
}

Descriptor OpenSocket(int family, int type) {
  return Descriptor(socket(family, type | SOCK_CLOEXEC, 0));
}

Descriptor Accept(const Descriptor& listener) {
  return Descriptor(
      accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

int LocalSocketType() { return SOCK_SEQPACKET; }

std::string LocalSocketName(uint64_t id) {
  return absl::StrCat("@aethergraph-", absl::Hex(id));
}

ssize_t ReceiveMessage(const Descriptor& socket, msghdr& message) {
  return recvmsg(socket.get(), &message, MSG_CMSG_CLOEXEC);
}

size_t ReceiveDatagrams(const Descriptor& socket, std::span<iovec> slots) {
  std::array<mmsghdr, kMostDatagrams> headers;
  const size_t wanted = std::min(slots.size(), headers.size());
  for (size_t i = 0; i < wanted; ++i) {
    headers[i] = {.msg_hdr = {.msg_iov = &slots[i], .msg_iovlen = 1}};
  }
  const size_t count = std::max(
      0, recvmmsg(socket.get(), headers.data(), wanted, MSG_DONTWAIT, nullptr));
  for (size_t i = 0; i < count; ++i) slots[i].iov_len = headers[i].msg_len;
  return count;
}

std::optional<uint32_t> DroppedDatagrams(const Descriptor& socket) {
  std::array<uint32_t, SK_MEMINFO_VARS> memory = {};
  socklen_t size = sizeof(memory);
  if (getsockopt(socket.get(), SOL_SOCKET, SO_MEMINFO, memory.data(), &size) !=
      0) {
    return std::nullopt;
  }
  return memory[SK_MEMINFO_DROPS];
}

std::optional<size_t> PathMtu(const Descriptor& socket, bool ipv6) {
  int mtu = 0;
  socklen_t size = sizeof(mtu);
  if (getsockopt(socket.get(), ipv6 ? IPPROTO_IPV6 : IPPROTO_IP,
                 ipv6 ? IPV6_MTU : IP_MTU, &mtu, &size) != 0) {
    return std::nullopt;
  }
  return mtu;
}

}  // namespace aethergraph::os
