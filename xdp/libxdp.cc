#include "xdp/libxdp.h"

#include "engine/base/status.h"

namespace aethergraph {

absl::StatusOr<LibXdp> LibXdp::Load() {
  SharedLibrary xdp("libxdp.so.1");
  SharedLibrary bpf("libbpf.so.1");
  LibXdp functions = {};
#define AG_FIND(library, name) library.Find(#name, functions.name)
  AG_FIND(xdp, xsk_umem__create);
  AG_FIND(xdp, xsk_umem__delete);
  AG_FIND(xdp, xsk_socket__create);
  AG_FIND(xdp, xsk_socket__delete);
  AG_FIND(xdp, xsk_socket__fd);
  AG_FIND(xdp, xsk_ring_prod__reserve);
  AG_FIND(xdp, xsk_ring_prod__fill_addr);
  AG_FIND(xdp, xsk_ring_prod__submit);
  AG_FIND(xdp, xsk_ring_cons__peek);
  AG_FIND(xdp, xsk_ring_cons__rx_desc);
  AG_FIND(xdp, xsk_ring_cons__release);
  AG_FIND(bpf, bpf_object__open_mem);
  AG_FIND(bpf, bpf_object__load);
  AG_FIND(bpf, bpf_object__close);
  AG_FIND(bpf, bpf_object__find_map_fd_by_name);
  AG_FIND(bpf, bpf_object__next_program);
  AG_FIND(bpf, bpf_program__fd);
  AG_FIND(bpf, bpf_map_update_elem);
  AG_FIND(bpf, bpf_link_create);
#undef AG_FIND
  if (xdp.status().ok() && bpf.status().ok()) return functions;
  return At(
      "AF_XDP needs libxdp 1.3 and libbpf 1.0, or later "
      "(on Debian, the package libxdp1)",
      xdp.status().ok() ? bpf.status() : xdp.status());
}

}  // namespace aethergraph
