#include "xdp/udp_socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <memory>
#include <utility>

#include "engine/base/status.h"
#include "engine/os/system.h"

namespace aethergraph {
namespace {

// Makes a socket, and has `attach` bind or connect it to the endpoint.
absl::StatusOr<UdpSocket> Open(const Endpoint& endpoint, std::string_view verb,
                               const auto& attach) {
  const addrinfo hints = {.ai_flags = AI_NUMERICHOST,
                          .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(endpoint.host.c_str(),
                      absl::StrCat(endpoint.port).c_str(), &hints, &found)) {
    return Invalid(Quote(endpoint.host), ": ", gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found,
                                                             freeaddrinfo);
  Descriptor descriptor = os::OpenSocket(found->ai_family, SOCK_DGRAM);
  if (!descriptor.valid() ||
      attach(descriptor.get(), found->ai_addr, found->ai_addrlen) != 0) {
    return SystemError("cannot ", verb, " ", endpoint.ToString());
  }
  return UdpSocket{std::move(descriptor), endpoint};
}

}  // namespace

absl::StatusOr<UdpSocket> UdpSocket::Bind(Endpoint endpoint,
                                          const std::string& interface) {
  sockaddr_in6 bound = {};  // The port has the same place in a sockaddr_in.
  const auto listen = [&](int fd, const sockaddr* address, socklen_t size) {
    const int off = 0;
    if (endpoint.ipv6()) {
      setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
    }
    if (!interface.empty() &&
        setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, interface.data(),
                   interface.size()) != 0) {
      return -1;
    }
    if (bind(fd, address, size) != 0) return -1;
    return getsockname(fd, reinterpret_cast<sockaddr*>(&bound), &size);
  };
  AG_ASSIGN_OR_RETURN(UdpSocket socket, Open(endpoint, "listen on", listen));
  socket.endpoint.port = ntohs(bound.sin6_port);
  return socket;
}

absl::StatusOr<UdpSocket> UdpSocket::Connect(const Endpoint& endpoint) {
  return Open(endpoint, "send to", connect);
}

size_t UdpSocket::Mtu() const {
  // Every IPv6 link, and nearly every IPv4 one, carries this much.
  constexpr size_t kSafeMtu = 1280;
  return os::PathMtu(descriptor, endpoint.ipv6()).value_or(kSafeMtu);
}

}  // namespace aethergraph
