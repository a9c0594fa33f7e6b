#include "engine/os/endpoint.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>

#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

bool IsLoopback(const addrinfo& address) {
  if (address.ai_family == AF_INET) {
    const in_addr ip =
        reinterpret_cast<const sockaddr_in*>(address.ai_addr)->sin_addr;
    return ntohl(ip.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  return IN6_IS_ADDR_LOOPBACK(
      &reinterpret_cast<const sockaddr_in6*>(address.ai_addr)->sin6_addr);
}

}  // namespace

absl::StatusOr<Endpoint> Endpoint::Resolve(std::string_view address) {
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == 0 || colon == std::string_view::npos ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) ||
      port > UINT16_MAX) {
    return Invalid(Quote(address),
                   " is not HOST:PORT, such as 127.0.0.1:50051");
  }
  const std::string name(
      absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(name.c_str(), nullptr, &hints, &found);
      error != 0) {
    return Invalid("cannot resolve ", Quote(name), ": ", gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found,
                                                             freeaddrinfo);

  // Prefer IPv4 if the name has both kinds of address, as most clients do.
  const addrinfo* chosen = found;
  while (chosen != nullptr && chosen->ai_family != AF_INET) {
    chosen = chosen->ai_next;
  }
  if (chosen == nullptr) chosen = found;
  char host[NI_MAXHOST] = {};
  getnameinfo(chosen->ai_addr, chosen->ai_addrlen, host, sizeof(host), nullptr,
              0, NI_NUMERICHOST);
  return Endpoint{host, static_cast<uint16_t>(port), IsLoopback(*chosen)};
}

std::string Endpoint::ToString() const {
  return ipv6() ? absl::StrCat("[", host, "]:", port)
                : absl::StrCat(host, ":", port);
}

absl::Status CannotListen(std::string_view flag, const Endpoint& endpoint) {
  return absl::UnavailableError(
      absl::StrCat("cannot listen on ", endpoint.ToString(),
                   ": the port is in use or the address is not this host's; "
                   "choose another with ",
                   flag));
}

}  // namespace aethergraph
