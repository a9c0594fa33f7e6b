#include "rdma/verbs.h"

#include "engine/base/status.h"

namespace aethergraph {

absl::StatusOr<Verbs> Verbs::Load() {
  SharedLibrary library("libibverbs.so.1");
  Verbs verbs = {};
#define AG_FIND(name) library.Find("ibv_" #name, verbs.name)
  AG_FIND(get_device_list);
  AG_FIND(free_device_list);
  AG_FIND(open_device);
  AG_FIND(close_device);
  AG_FIND(query_device);
  AG_FIND(query_port);
  AG_FIND(alloc_pd);
  AG_FIND(dealloc_pd);
  AG_FIND(reg_mr_iova2);
  AG_FIND(dereg_mr);
  AG_FIND(create_cq);
  AG_FIND(destroy_cq);
  AG_FIND(create_qp);
  AG_FIND(modify_qp);
  AG_FIND(destroy_qp);
  AG_FIND(wc_status_str);
#undef AG_FIND
  library.Find("_ibv_query_gid_ex", verbs.query_gid_ex);
  library.FindOptional("ibv_reg_dmabuf_mr", verbs.reg_dmabuf_mr);
  AG_RETURN_IF_ERROR(At(
      "RDMA needs rdma-core 32 or later (on Debian, the packages libibverbs1 "
      "and ibverbs-providers)",
      library.status()));
  return verbs;
}

}  // namespace aethergraph
