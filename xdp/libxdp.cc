#include "xdp/libxdp.h"

#include <dlfcn.h>

#include "absl/base/no_destructor.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

absl::Status Missing() {
  return absl::FailedPreconditionError(
      absl::StrCat("AF_XDP needs libxdp 1.3 and libbpf 1.0, or later (on "
                   "Debian, the package libxdp1): ",
                   dlerror()));
}

absl::StatusOr<LibXdp> Load() {
  void* const xdp = dlopen("libxdp.so.1", RTLD_NOW);
  if (xdp == nullptr) return Missing();
  void* const bpf = dlopen("libbpf.so.1", RTLD_NOW);
  if (bpf == nullptr) return Missing();
  LibXdp functions = {};
#define AG_FIND(library, name)                                           \
  functions.name =                                                       \
      reinterpret_cast<decltype(functions.name)>(dlsym(library, #name)); \
  if (functions.name == nullptr) return Missing()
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
  return functions;
}

}  // namespace

absl::StatusOr<const LibXdp*> LibXdp::Get() {
  static const absl::NoDestructor<absl::StatusOr<LibXdp>> loaded(Load());
  AG_RETURN_IF_ERROR(loaded->status());
  return &**loaded;
}

}  // namespace aethergraph
