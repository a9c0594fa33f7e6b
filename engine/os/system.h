// The system calls that differ between Linux and other POSIX systems, such as
// macOS. system_linux.cc and system_posix.cc implement them, and the build
// chooses one. Unless it says otherwise, a function that fails returns false or
// an invalid descriptor, and sets errno.

#ifndef AETHERGRAPH_ENGINE_OS_SYSTEM_H_
#define AETHERGRAPH_ENGINE_OS_SYSTEM_H_

#include <sys/socket.h>
#include <sys/uio.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/os/descriptor.h"

namespace aethergraph::os {

// Repeats a system call for as long as a signal interrupts it.
auto Uninterrupted(const auto& call) {
  for (;;) {
    const auto result = call();
    if (result >= 0 || errno != EINTR) return result;
  }
}

// Files.

// Makes the contents of a file durable, and its size.
bool SyncData(const Descriptor& file);
// Makes everything about a file or a directory durable.
bool SyncAll(const Descriptor& file);
// Lets the disk start on what has been written, without waiting for it.
void StartWriteback(const Descriptor& file);
// Gives an empty file `size` zero bytes, and takes their space on the disk.
bool AllocateSpace(const Descriptor& file, size_t size);
// Opens a file for reads that bypass the page cache, where the system has them.
Descriptor OpenUncached(const char* path);

// Memory. All ranges start at a page.

// Creates memory that has no name, and whose size can no longer change. POSIX
// has no call that fixes the size, but macOS lets it be set only once.
Descriptor CreateSealedMemory(size_t size);
// Whether the memory is known to be one that another process could shrink.
bool CanShrink(const Descriptor& memory);
// Frees whole pages of writable memory, which then read as zeros. Only Linux
// frees them in the other processes that share them.
void FreePages(std::span<std::byte> pages);
// Takes the pages of a mapped file out of this process's memory.
void UnmapCachedPages(std::span<std::byte> pages);
// Asks for huge pages, or for small ones. The system may not listen.
void AdviseHugePages(std::span<std::byte> pages, bool huge);

// Cores.

// The cores that this process may run on.
std::vector<int> AllowedCores();
// Keeps the calling thread on one core, where the system can.
void PinThread(int core);

// Sockets. No new descriptor is inherited by a program that the process runs.

Descriptor OpenSocket(int family, int type);
// Returns a connection on which no call blocks.
Descriptor Accept(const Descriptor& listener);

// The type of the Unix sockets in local_socket.h.
int LocalSocketType();
// The name of such a socket: a path, or "@" and a name in Linux's abstract
// namespace.
std::string LocalSocketName(uint64_t id);
// Does what recvmsg does, for a message that may bring one descriptor.
ssize_t ReceiveMessage(const Descriptor& socket, msghdr& message);

// Reads up to kMostDatagrams that are waiting, each into its own slot, whose
// iov_len becomes the datagram's size. Returns their number.
inline constexpr size_t kMostDatagrams = 32;
size_t ReceiveDatagrams(const Descriptor& socket, std::span<iovec> slots);
// The datagrams dropped for want of room, modulo 2^32, if the system tells.
std::optional<uint32_t> DroppedDatagrams(const Descriptor& socket);
// The MTU of the path to a socket's peer, if the system tells.
std::optional<size_t> PathMtu(const Descriptor& socket, bool ipv6);

}  // namespace aethergraph::os

#endif  // AETHERGRAPH_ENGINE_OS_SYSTEM_H_
