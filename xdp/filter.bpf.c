// Redirects plain UDP for our addresses and port to the AF_XDP socket of the
// queue that it arrived on. All else goes to the kernel: fragments, IP options,
// VLAN tags, and packets too large for a frame too. The UDP header of a
// redirected packet is therefore whole, and at a fixed offset.

#include <asm/byteorder.h>
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/udp.h>

#include "xdp/filter_abi.h"

// NOLINTBEGIN(performance-no-int-to-ptr): BPF gives helpers and packets so.
static void* (*const Lookup)(void* map,
                             const void* key) = (void*)BPF_FUNC_map_lookup_elem;
static int (*const Redirect)(void* map, __u64 key,
                             __u64 otherwise) = (void*)BPF_FUNC_redirect_map;

static char* Pointer(__u32 address) { return (char*)(__u64)address; }
// NOLINTEND(performance-no-int-to-ptr)

// libbpf reads a map's settings from these types: a number is an array's size.
struct {
  int (*type)[BPF_MAP_TYPE_XSKMAP];
  int (*max_entries)[kMaxXdpQueues];
  __u32* key;
  __u32* value;
} sockets __attribute__((section(".maps"), used));

struct {
  int (*type)[BPF_MAP_TYPE_HASH];
  int (*max_entries)[kMaxXdpAddresses];
  struct XdpDestination* key;
  __u32* value;
} destinations __attribute__((section(".maps"), used));

enum : __u16 { kMoreFragmentsOrOffset = 0x3fff };

__attribute__((section("xdp"), used)) int aethergraph(struct xdp_md* packet) {
  char* const begin = Pointer(packet->data);
  char* const end = Pointer(packet->data_end);
  struct ethhdr* const ether = (void*)begin;
  if ((char*)(ether + 1) > end || begin + kMaxXdpPacketBytes < end) {
    return XDP_PASS;
  }
  struct XdpDestination to = {.ether_type = ether->h_proto};
  struct udphdr* udp = 0;
  if (to.ether_type == __constant_htons(ETH_P_IP)) {
    struct iphdr* const ip = (void*)(ether + 1);
    udp = (void*)(ip + 1);
    if ((char*)(udp + 1) > end || ip->ihl != 5 || ip->protocol != IPPROTO_UDP ||
        (ip->frag_off & __constant_htons(kMoreFragmentsOrOffset))) {
      return XDP_PASS;
    }
    to.address[0] = ip->daddr;
  } else if (to.ether_type == __constant_htons(ETH_P_IPV6)) {
    struct ipv6hdr* const ip = (void*)(ether + 1);
    udp = (void*)(ip + 1);
    // A fragment has an extension header next.
    if ((char*)(udp + 1) > end || ip->nexthdr != IPPROTO_UDP) return XDP_PASS;
    __builtin_memcpy(to.address, &ip->daddr, sizeof(to.address));
  } else {
    return XDP_PASS;
  }
  to.port = udp->dest;
  if (!Lookup(&destinations, &to)) return XDP_PASS;
  return Redirect(&sockets, packet->rx_queue_index, XDP_PASS);
}
