#include "xdp/filter.h"

#include <linux/bpf.h>
#include <linux/capability.h>
#include <linux/if_link.h>
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ranges>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

alignas(8) constexpr unsigned char kProgram[] = {
#embed "xdp/filter.bpf"
};

}  // namespace

absl::Status CheckXdpAllowed() {
  AG_RETURN_IF_ERROR(LoadOnce<LibXdp>().status());
  __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {};
  if (syscall(SYS_capget, &header, held) != 0) return SystemError("capget");
  const auto has = [&](int capability) {
    return (held[capability / 32].effective >> capability % 32 & 1) != 0;
  };
  std::vector<std::string_view> lacking;
  if (!has(CAP_NET_RAW)) lacking.emplace_back("CAP_NET_RAW");
  if (!has(CAP_NET_ADMIN)) lacking.emplace_back("CAP_NET_ADMIN");
  if (!has(CAP_BPF) && !has(CAP_SYS_ADMIN)) lacking.emplace_back("CAP_BPF");
  if (lacking.empty()) return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat("AF_XDP needs ", absl::StrJoin(lacking, ", "),
                   ", which this process lacks; --udp needs no privilege"));
}

absl::StatusOr<Filter> Filter::Attach(const Interface& interface,
                                      uint16_t port) {
  AG_ASSIGN_OR_RETURN(const LibXdp* lib, LoadOnce<LibXdp>());
  Filter filter(*lib);
  filter.object_.reset(
      lib->bpf_object__open_mem(kProgram, sizeof(kProgram), nullptr));
  if (filter.object_ == nullptr ||
      lib->bpf_object__load(filter.object_.get()) != 0) {
    return SystemError(
        "cannot load the XDP filter, which on some kernels needs CAP_PERFMON");
  }
  for (XdpDestination destination :
       interface.addresses | std::views::take(int{kMaxXdpAddresses})) {
    destination.port = htons(port);
    AG_RETURN_IF_ERROR(filter.Put("destinations", &destination, 0));
  }
  AG_RETURN_IF_ERROR(filter.Link(interface));
  return filter;
}

absl::Status Filter::Redirect(uint32_t queue, int socket) const {
  return Put("sockets", &queue, socket);
}

absl::Status Filter::Put(const char* map, const void* key, int value) const {
  const int error = -lib_->bpf_map_update_elem(
      lib_->bpf_object__find_map_fd_by_name(object_.get(), map), key, &value,
      BPF_ANY);
  return absl::ErrnoToStatus(error,
                             absl::StrCat("cannot set the filter's ", map));
}

absl::Status Filter::Link(const Interface& interface) {
  const int program = lib_->bpf_program__fd(
      lib_->bpf_object__next_program(object_.get(), nullptr));
  const auto attach = [&](uint32_t mode) {
    const LibXdp::LinkOptions options = {.flags = mode};
    return lib_->bpf_link_create(program, interface.index, BPF_XDP, &options);
  };
  int link = attach(XDP_FLAGS_DRV_MODE);
  native_ = link >= 0;
  if (!native_) link = attach(XDP_FLAGS_SKB_MODE);
  if (link == -EBUSY || link == -EEXIST) {
    return absl::FailedPreconditionError(
        absl::StrCat(interface.name, " has another XDP program attached"));
  }
  if (link < 0) {
    return absl::ErrnoToStatus(
        -link, absl::StrCat("cannot attach to ", interface.name,
                            ", which takes Linux 5.9 or later"));
  }
  link_ = Descriptor(link);
  return absl::OkStatus();
}

}  // namespace aethergraph
