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

#include "engine/base/status.h"
#include "engine/os/descriptor.h"

namespace aethergraph {
namespace {

// What a driver does not tell stays zero.
ifreq Ask(const std::string& name, unsigned question, void* answer = nullptr) {
  ifreq request = {};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = static_cast<char*>(answer);
  const Descriptor any(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ioctl(any.get(), question, &request);
  return request;
}

uint32_t CountQueues(const std::string& name) {
  ethtool_channels channels = {.cmd = ETHTOOL_GCHANNELS};
  Ask(name, SIOCETHTOOL, &channels);
  return std::max(1U, channels.rx_count + channels.combined_count);
}

std::string DriverOf(const std::string& name) {
  ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};
  Ask(name, SIOCETHTOOL, &info);
  return info.driver;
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
  interface.mtu = Ask(name, SIOCGIFMTU).ifr_mtu;
  interface.driver = DriverOf(name);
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

bool Interface::fits_frames() const {
  constexpr int kTwoVlanTags = 8;
  // On an 82599, ixgbe rounds a frame's room down to 1 KiB.
  const int room = driver == "ixgbe" ? 1024 : kMaxXdpPacketBytes;
  return ETH_HLEN + kTwoVlanTags + mtu + ETH_FCS_LEN <= room;
}

bool Interface::has_ipv6() const {
  return std::ranges::contains(addresses, htons(ETH_P_IPV6),
                               &XdpDestination::ether_type);
}

}  // namespace aethergraph
