#include "engine/os/local_socket.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstring>
#include <string>

#include "engine/base/status.h"

namespace aethergraph {
namespace {

struct Address {
  explicit Address(uint64_t id)
      : Address(absl::StrCat("@aethergraph-", absl::Hex(id))) {}
  // One that is too long gets a size that the kernel refuses.
  explicit Address(std::string_view name)
      : size(offsetof(sockaddr_un, sun_path) + name.size()) {
    name.copy(value.sun_path, sizeof(value.sun_path));
    if (name.starts_with('@')) value.sun_path[0] = '\0';  // No file.
  }
  const sockaddr* get() const {
    return reinterpret_cast<const sockaddr*>(&value);
  }

  sockaddr_un value = {.sun_family = AF_UNIX, .sun_path = {}};
  socklen_t size;
};

// A label with room for one descriptor beside it.
struct Message {
  Message() {
    header.msg_iov = &payload;
    header.msg_iovlen = 1;
    header.msg_control = control;
    header.msg_controllen = sizeof(control);
  }
  Message(const Message&) = delete;

  uint64_t label = 0;
  iovec payload = {&label, sizeof(label)};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header = {};
};

}  // namespace

absl::StatusOr<Descriptor> ListenLocal(uint64_t id) {
  Descriptor listener(
      socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const Address address(id);
  if (!listener.valid() ||
      bind(listener.get(), address.get(), address.size) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    return SystemError("cannot listen on a Unix socket");
  }
  return listener;
}

absl::StatusOr<Descriptor> AcceptLocal(const Descriptor& listener) {
  Descriptor peer(
      accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!peer.valid()) return SystemError("cannot accept on a Unix socket");
  return peer;
}

absl::StatusOr<Descriptor> ConnectLocal(uint64_t id, absl::Duration timeout) {
  Descriptor peer(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  const Address address(id);
  const timeval limit = absl::ToTimeval(timeout);
  if (!peer.valid() ||
      setsockopt(peer.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) !=
          0 ||
      setsockopt(peer.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) !=
          0 ||
      TEMP_FAILURE_RETRY(connect(peer.get(), address.get(), address.size)) !=
          0) {
    return SystemError("cannot connect to a Unix socket");
  }
  return peer;
}

absl::Status SendLabel(const Descriptor& socket, uint64_t label) {
  if (send(socket.get(), &label, sizeof(label), MSG_NOSIGNAL) >= 0) {
    return absl::OkStatus();
  }
  return SystemError("cannot send on a Unix socket");
}

std::optional<uint64_t> ReceiveLabel(const Descriptor& socket) {
  uint64_t label = 0;
  if (recv(socket.get(), &label, sizeof(label), 0) == sizeof(label)) {
    return label;
  }
  return std::nullopt;
}

absl::Status SendLocalDatagram(std::string_view name, std::string_view text) {
  const Descriptor sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const Address address(name);
  if (sender.valid() &&
      sendto(sender.get(), text.data(), text.size(), MSG_NOSIGNAL,
             address.get(), address.size) >= 0) {
    return absl::OkStatus();
  }
  return SystemError("cannot send to ", Quote(name));
}

absl::Status SendDescriptor(const Descriptor& socket, uint64_t label,
                            const Descriptor& descriptor) {
  Message message;
  message.label = label;
  cmsghdr* control = CMSG_FIRSTHDR(&message.header);
  control->cmsg_level = SOL_SOCKET;
  control->cmsg_type = SCM_RIGHTS;
  control->cmsg_len = CMSG_LEN(sizeof(int));
  const int fd = descriptor.get();
  std::memcpy(CMSG_DATA(control), &fd, sizeof(fd));
  if (sendmsg(socket.get(), &message.header, MSG_NOSIGNAL) >= 0) {
    return absl::OkStatus();
  }
  return SystemError("cannot send a descriptor");
}

absl::StatusOr<LabelledDescriptor> ReceiveDescriptor(const Descriptor& socket) {
  Message message;
  if (TEMP_FAILURE_RETRY(
          recvmsg(socket.get(), &message.header, MSG_CMSG_CLOEXEC)) < 0) {
    return SystemError("cannot receive a descriptor");
  }
  const cmsghdr* control = CMSG_FIRSTHDR(&message.header);
  if (control == nullptr || control->cmsg_type != SCM_RIGHTS) {
    return absl::UnavailableError("the peer sent no descriptor");
  }
  int fd = -1;
  std::memcpy(&fd, CMSG_DATA(control), sizeof(fd));
  return LabelledDescriptor{message.label, Descriptor(fd)};
}

std::vector<int> WaitReadable(std::span<const int> sockets) {
  std::vector<pollfd> watched;
  for (const int fd : sockets) watched.push_back({fd, POLLIN, 0});
  TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1));
  std::vector<int> ready;
  for (const pollfd& entry : watched) {
    if (entry.revents != 0) ready.push_back(entry.fd);
  }
  return ready;
}

void Interrupt(const Descriptor& socket) { shutdown(socket.get(), SHUT_RDWR); }

}  // namespace aethergraph
