// libxdp and libbpf, loaded at run time, so that one build runs everywhere and
// needs neither's headers. The declarations follow <xdp/xsk.h> of libxdp 1.3
// and <bpf/libbpf.h> and <bpf/bpf.h> of libbpf 1.1. A function that returns an
// int gives a negative errno on failure; one that returns a pointer sets errno.

#ifndef AETHERGRAPH_XDP_LIBXDP_H_
#define AETHERGRAPH_XDP_LIBXDP_H_

#include <linux/if_xdp.h>

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/os/shared_library.h"

namespace aethergraph {

// Get it with LoadOnce<LibXdp>().
struct LibXdp {
  static absl::StatusOr<LibXdp> Load();

  struct Umem;
  struct Socket;
  struct Object;
  struct Program;

  // xsk_ring_prod and xsk_ring_cons, of which only the library reads a field.
  struct Ring {
    uint32_t positions[4];
    void* pointers[4];
  };

  struct UmemConfig {
    uint32_t fill_size;
    uint32_t comp_size;
    uint32_t frame_size;
    uint32_t frame_headroom;
    uint32_t flags;
  };

  static constexpr uint32_t kInhibitProgramLoad = 1;

  struct SocketConfig {
    uint32_t rx_size;
    uint32_t tx_size;
    uint32_t libxdp_flags;
    uint32_t xdp_flags;
    uint16_t bind_flags;
  };

  // The start of bpf_link_create_opts, which may be cut short.
  struct LinkOptions {
    size_t size = sizeof(LinkOptions);
    uint32_t flags = 0;
    uint32_t padding = 0;
  };

  // NOLINTBEGIN(bugprone-reserved-identifier): the libraries' own names.
  int (*xsk_umem__create)(Umem**, void* area, uint64_t size, Ring* fill,
                          Ring* completion, const UmemConfig*);
  int (*xsk_umem__delete)(Umem*);
  int (*xsk_socket__create)(Socket**, const char* interface, uint32_t queue,
                            Umem*, Ring* rx, Ring* tx, const SocketConfig*);
  void (*xsk_socket__delete)(Socket*);
  int (*xsk_socket__fd)(const Socket*);
  uint32_t (*xsk_ring_prod__reserve)(Ring*, uint32_t count, uint32_t* first);
  __u64* (*xsk_ring_prod__fill_addr)(Ring*, uint32_t index);
  void (*xsk_ring_prod__submit)(Ring*, uint32_t count);
  uint32_t (*xsk_ring_cons__peek)(Ring*, uint32_t count, uint32_t* first);
  const xdp_desc* (*xsk_ring_cons__rx_desc)(const Ring*, uint32_t index);
  void (*xsk_ring_cons__release)(Ring*, uint32_t count);

  Object* (*bpf_object__open_mem)(const void*, size_t size,
                                  const void* options);
  int (*bpf_object__load)(Object*);
  void (*bpf_object__close)(Object*);
  int (*bpf_object__find_map_fd_by_name)(const Object*, const char* name);
  Program* (*bpf_object__next_program)(const Object*, Program* previous);
  int (*bpf_program__fd)(const Program*);
  int (*bpf_map_update_elem)(int map, const void* key, const void* value,
                             __u64 flags);
  int (*bpf_link_create)(int program, int target, int attach_type,
                         const LinkOptions*);
  // NOLINTEND(bugprone-reserved-identifier)
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_XDP_LIBXDP_H_
