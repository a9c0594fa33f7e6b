// libibverbs, loaded at run time. ibv_post_send and ibv_poll_cq are not listed
// here, because they are inline functions of its header.

#ifndef AETHERGRAPH_RDMA_VERBS_H_
#define AETHERGRAPH_RDMA_VERBS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "engine/os/shared_library.h"
#include "infiniband/verbs.h"

namespace aethergraph {

// The library's functions, named without their "ibv_" prefix. Get the process's
// one copy with LoadOnce<Verbs>().
struct Verbs {
  static absl::StatusOr<Verbs> Load();

  // A verbs object, with the function that destroys it.
  template <class T>
  using Owned = std::unique_ptr<T, int (*)(T*)>;

  decltype(&ibv_get_device_list) get_device_list;
  decltype(&ibv_free_device_list) free_device_list;
  decltype(&ibv_open_device) open_device;
  decltype(&ibv_close_device) close_device;
  decltype(&ibv_query_device) query_device;
  decltype(&ibv_query_port) query_port;
  decltype(&_ibv_query_gid_ex) query_gid_ex;
  decltype(&ibv_alloc_pd) alloc_pd;
  decltype(&ibv_dealloc_pd) dealloc_pd;
  // Unlike ibv_reg_mr, it takes optional flags, such as relaxed ordering.
  decltype(&ibv_reg_mr_iova2) reg_mr_iova2;
  decltype(&ibv_reg_dmabuf_mr) reg_dmabuf_mr;  // Null before rdma-core 34.
  decltype(&ibv_dereg_mr) dereg_mr;
  decltype(&ibv_create_cq) create_cq;
  decltype(&ibv_destroy_cq) destroy_cq;
  decltype(&ibv_create_qp) create_qp;
  decltype(&ibv_modify_qp) modify_qp;
  decltype(&ibv_destroy_qp) destroy_qp;
  decltype(&ibv_wc_status_str) wc_status_str;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_VERBS_H_
