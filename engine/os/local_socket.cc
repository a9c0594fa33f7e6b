#include "engine/os/local_socket.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <string>

#include "engine/base/status.h"
#include "engine/os/system.h"

namespace aethergraph {
namespace {

struct Address {
  explicit Address(uint64_t id) : Address(os::LocalSocketName(id)) {}
  // A name that is too long gives a size that the kernel refuses.
  explicit Address(std::string_view name)
      : size(offsetof(sockaddr_un, sun_path) + name.size()) {
    name.copy(value.sun_path, sizeof(value.sun_path));
    if (name.starts_with('@')) value.sun_path[0] = '\0';  // Abstract.
  }
  const sockaddr* get() const {
    return reinterpret_cast<const sockaddr*>(&value);
  }

  bool is_path() const { return value.sun_path[0] != '\0'; }

  sockaddr_un value = {.sun_family = AF_UNIX, .sun_path = {}};
  socklen_t size;
};

// The buffers for a message of a label and one descriptor.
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
  Descriptor listener = os::OpenSocket(AF_UNIX, os::LocalSocketType());
  const Address address(id);
  // Any user may connect, as to an abstract socket. The hub asks for a key.
  if (!listener.valid() || fcntl(listener.get(), F_SETFL, O_NONBLOCK) != 0 ||
      bind(listener.get(), address.get(), address.size) != 0 ||
      (address.is_path() && chmod(address.value.sun_path, 0666) != 0) ||
      listen(listener.get(), SOMAXCONN) != 0) {
    return SystemError("cannot listen on a Unix socket");
  }
  return listener;
}

absl::StatusOr<Descriptor> AcceptLocal(const Descriptor& listener) {
  Descriptor peer = os::Accept(listener);
  if (!peer.valid()) return SystemError("cannot accept on a Unix socket");
  return peer;
}

absl::StatusOr<Descriptor> ConnectLocal(uint64_t id, absl::Duration timeout) {
  Descriptor peer = os::OpenSocket(AF_UNIX, os::LocalSocketType());
  const Address address(id);
  const timeval limit = absl::ToTimeval(timeout);
  if (!peer.valid() ||
      setsockopt(peer.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) !=
          0 ||
      setsockopt(peer.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) !=
          0 ||
      os::Uninterrupted([&] {
        return connect(peer.get(), address.get(), address.size);
      }) != 0) {
    if (errno == ECONNREFUSED || errno == ENOENT) {
      return absl::NotFoundError("there is no such Unix socket");
    }
    return SystemError("cannot connect to a Unix socket");
  }
  return peer;
}

absl::Status SendNumber(const Descriptor& socket, uint64_t number) {
  if (send(socket.get(), &number, sizeof(number), MSG_NOSIGNAL) >= 0) {
    return absl::OkStatus();
  }
  return SystemError("cannot send on a Unix socket");
}

std::optional<uint64_t> ReceiveNumber(const Descriptor& socket) {
  uint64_t number = 0;
  if (recv(socket.get(), &number, sizeof(number), 0) == sizeof(number)) {
    return number;
  }
  return std::nullopt;
}

absl::Status SendLocalDatagram(std::string_view name, std::string_view text) {
  const Descriptor sender = os::OpenSocket(AF_UNIX, SOCK_DGRAM);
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

void SendRefusal(const Descriptor& socket, std::string_view reason) {
  const std::string message =
      absl::StrCat(std::string(sizeof(uint64_t), '\0'), reason);
  send(socket.get(), message.data(), message.size(), MSG_NOSIGNAL);
}

absl::StatusOr<LabelledDescriptor> ReceiveDescriptor(const Descriptor& socket) {
  Message message;
  std::array<char, 512> reason = {};  // The kernel drops what does not fit.
  std::array parts = {message.payload, iovec{reason.data(), reason.size() - 1}};
  message.header.msg_iov = parts.data();
  message.header.msg_iovlen = parts.size();
  if (os::Uninterrupted(
          [&] { return os::ReceiveMessage(socket, message.header); }) < 0) {
    if (errno == EAGAIN) {
      return absl::DeadlineExceededError("the peer did not answer in time");
    }
    return SystemError("cannot receive a descriptor");
  }
  const cmsghdr* control = CMSG_FIRSTHDR(&message.header);
  if (control == nullptr || control->cmsg_type != SCM_RIGHTS) {
    if ((message.header.msg_flags & MSG_CTRUNC) != 0) {
      return OverLimit("this process has reached its limit of open files");
    }
    return absl::UnavailableError(
        reason.front() != '\0' ? reason.data()
                               : "the peer refused, and only its log says why");
  }
  int fd = -1;
  std::memcpy(&fd, CMSG_DATA(control), sizeof(fd));
  return LabelledDescriptor{message.label, Descriptor(fd)};
}

std::vector<int> WaitReadable(std::span<const int> sockets) {
  std::vector<pollfd> watched;
  for (const int fd : sockets) watched.push_back({fd, POLLIN, 0});
  os::Uninterrupted([&] { return poll(watched.data(), watched.size(), -1); });
  std::vector<int> ready;
  for (const pollfd& entry : watched) {
    if (entry.revents != 0) ready.push_back(entry.fd);
  }
  return ready;
}

void StopListening(const Descriptor& listener, uint64_t id) {
  // Only Linux can shut a listener down. Elsewhere, a last connection wakes it.
  if (shutdown(listener.get(), SHUT_RDWR) != 0) {
    ConnectLocal(id, absl::Seconds(1)).IgnoreError();
  }
  if (const Address address(id); address.is_path()) {
    unlink(address.value.sun_path);
  }
}

}  // namespace aethergraph
