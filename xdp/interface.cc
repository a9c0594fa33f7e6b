#include "xdp/interface.h"

#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/if_ether.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "engine/base/descriptor.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// A driver that does not tell has one.
uint32_t CountQueues(const std::string& name) {
  ethtool_channels channels = {.cmd = ETHTOOL_GCHANNELS};
  ifreq request = {};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = reinterpret_cast<char*>(&channels);
  const Descriptor any(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (ioctl(any.get(), SIOCETHTOOL, &request) != 0) return 1;
  return std::max(1U, channels.rx_count + channels.combined_count);
}

void AddAddress(const sockaddr& address, Interface& interface) {
  if (address.sa_family == AF_INET) {
    interface.addresses.push_back(
        {.address =
             {reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr},
         .ether_type = htons(ETH_P_IP)});
  } else if (address.sa_family == AF_INET6) {
    interface.addresses.push_back({.ether_type = htons(ETH_P_IPV6)});
    std::memcpy(interface.addresses.back().address,
                &reinterpret_cast<const sockaddr_in6&>(address).sin6_addr,
                sizeof(in6_addr));
  }
}

}  // namespace

absl::StatusOr<Interface> Interface::Find(const std::string& name) {
  Interface interface = {name, static_cast<int>(if_nametoindex(name.c_str()))};
  if (interface.index == 0) {
    return absl::NotFoundError("there is no network interface " + Quote(name));
  }
  interface.queues = CountQueues(name);
  ifaddrs* all = nullptr;
  if (getifaddrs(&all) != 0) return SystemError("cannot list addresses");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(all, freeifaddrs);
  for (const ifaddrs* entry = all; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_name != name) continue;
    interface.loopback = (entry->ifa_flags & IFF_LOOPBACK) != 0;
    if (entry->ifa_addr != nullptr) AddAddress(*entry->ifa_addr, interface);
  }
  return interface;
}

bool Interface::has_ipv6() const {
  return std::ranges::contains(addresses, htons(ETH_P_IPV6),
                               &XdpDestination::ether_type);
}

}  // namespace aethergraph
