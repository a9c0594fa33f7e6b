#ifndef AETHERGRAPH_XDP_FILTER_H_
#define AETHERGRAPH_XDP_FILTER_H_

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/os/descriptor.h"
#include "xdp/interface.h"
#include "xdp/libxdp.h"

namespace aethergraph {

// Names the first library or capability that AF_XDP needs and lacks.
absl::Status CheckXdpAllowed();

// filter.bpf.c, attached to an interface. It is held by a link, which goes with
// its descriptor, and so with the process, however that ends.
class Filter {
 public:
  static absl::StatusOr<Filter> Attach(const Interface& interface,
                                       uint16_t port);

  // Whether it runs in the driver, or else after the kernel has taken a packet.
  bool native() const { return native_; }

  // Sends the queue's packets to `socket`. Until this call, they go to the
  // kernel.
  absl::Status Redirect(uint32_t queue, int socket) const;

 private:
  using Object = std::unique_ptr<LibXdp::Object, void (*)(LibXdp::Object*)>;

  explicit Filter(const LibXdp& lib)
      : lib_(&lib), object_(nullptr, lib.bpf_object__close) {}

  absl::Status Put(const char* map, const void* key, int value) const;
  absl::Status Link(const Interface& interface);

  const LibXdp* lib_;
  Object object_;
  Descriptor link_;
  bool native_ = true;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_XDP_FILTER_H_
