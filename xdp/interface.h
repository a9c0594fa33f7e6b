#ifndef AETHERGRAPH_XDP_INTERFACE_H_
#define AETHERGRAPH_XDP_INTERFACE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "xdp/filter_abi.h"

namespace aethergraph {

// A network interface, as it is when it is looked up.
struct Interface {
  static absl::StatusOr<Interface> Find(const std::string& name);

  bool has_ipv6() const;
  // Whether every packet fits in one frame. With zero-copy, all of a queue's
  // traffic lands in our frames, and the card drops what is too large.
  bool fits_frames() const;

  std::string name = {};
  int index = 0;
  uint32_t queues = 1;  // The number of receive queues.
  int mtu = 0;
  std::string driver = {};
  bool loopback = false;
  std::vector<XdpDestination> addresses = {};  // Without ports.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_XDP_INTERFACE_H_
