// What the filter and its loader agree on. This is C as well as C++.

#ifndef AETHERGRAPH_XDP_FILTER_ABI_H_
#define AETHERGRAPH_XDP_FILTER_ABI_H_

#include <linux/types.h>

enum : __u16 {
  kMaxXdpQueues = 1024,
  kMaxXdpAddresses = 256,
  kXdpFrameBytes = 2048,
  // The kernel keeps XDP_PACKET_HEADROOM of each frame.
  kMaxXdpPacketBytes = kXdpFrameBytes - 256,
};

// In network order. An IPv4 address is in the first word, before zeros.
struct XdpDestination {
  __u32 address[4];
  __u16 port;
  __u16 ether_type;
};

#endif  // AETHERGRAPH_XDP_FILTER_ABI_H_
