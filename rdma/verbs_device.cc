#include "rdma/verbs_device.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/resource.h>

#include <bit>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

absl::Status Unusable(const auto&... parts) {
  return absl::FailedPreconditionError(absl::StrCat(parts...));
}

absl::Status CannotRegister(size_t bytes) {
  absl::Status error =
      SystemError("cannot register ", bytes, " bytes for RDMA");
  rlimit limit = {};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  if ((errno != ENOMEM && errno != EPERM) || limit.rlim_cur == RLIM_INFINITY) {
    return error;
  }
  return OverLimit(
      error.message(), "; the locked-memory limit is ", limit.rlim_cur,
      " bytes in all: raise it (ulimit -l, or LimitMEMLOCK=infinity "
      "under systemd), or grant CAP_IPC_LOCK");
}

}  // namespace

int GidPreference(const ibv_gid_entry& entry) {
  if (entry.gid_type != IBV_GID_TYPE_ROCE_V2) return 0;
  const auto address = std::bit_cast<in6_addr>(entry.gid);
  if (IN6_IS_ADDR_V4MAPPED(&address)) return 3;
  return IN6_IS_ADDR_LINKLOCAL(&address) ? 1 : 2;
}

VerbsDevice::VerbsDevice(const Verbs& verbs)
    : verbs_(verbs),
      context_(nullptr, verbs.close_device),
      domain_(nullptr, verbs.dealloc_pd) {}

absl::StatusOr<std::vector<std::unique_ptr<Device>>> Device::OpenAll(
    const DeviceOptions& options, size_t most) {
  AG_RETURN_IF_ERROR(options.priority.Check());
  AG_ASSIGN_OR_RETURN(const Verbs* verbs, LoadOnce<Verbs>());
  int count = 0;
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(
      verbs->get_device_list(&count), verbs->free_device_list);
  if (list == nullptr || count == 0) {
    return Unusable(
        "there is no RDMA device: load the card's driver and ib_uverbs, and in "
        "a container pass /dev/infiniband in");
  }
  std::vector<std::string_view> names;
  std::vector<std::unique_ptr<Device>> devices;
  absl::Status problem;
  for (ibv_device* const found : std::span(list.get(), count)) {
    names.emplace_back(found->name);
    if (options.name != "auto" && options.name != names.back()) continue;
    auto device = std::make_unique<VerbsDevice>(*verbs);
    const absl::Status status = device->Configure(found, options);
    if (status.ok()) devices.push_back(std::move(device));
    if (devices.size() == most) break;
    problem.Update(At(names.back(), status));
  }
  if (!devices.empty()) return devices;
  AG_RETURN_IF_ERROR(problem);
  return Unusable("there is no RDMA device ", Quote(options.name),
                  "; this host has ", absl::StrJoin(names, ", "));
}

absl::Status VerbsDevice::Configure(ibv_device* device,
                                    const DeviceOptions& options) {
  if (device->transport_type != IBV_TRANSPORT_IB) {
    return Unusable("it is neither InfiniBand nor RoCE");
  }
  context_.reset(verbs_.open_device(device));
  if (context_ == nullptr) return SystemError("cannot open it");
  AG_RETURN_IF_ERROR(absl::ErrnoToStatus(
      verbs_.query_device(context_.get(), &limits_), "cannot query it"));
  if (limits_.max_qp_rd_atom == 0) return Unusable("it has no RDMA READ");
  AG_ASSIGN_OR_RETURN(const int port, ChoosePort(options.port));
  AG_RETURN_IF_ERROR(ChooseGid(port, options.gid_index));
  AG_RETURN_IF_ERROR(ChooseMtu(options.mtu));
  priority_ = options.priority;
  if (options.relaxed_ordering) access_ |= IBV_ACCESS_RELAXED_ORDERING;
  domain_.reset(verbs_.alloc_pd(context_.get()));
  if (domain_ == nullptr) return SystemError("cannot make a protection domain");
  return absl::OkStatus();
}

absl::StatusOr<int> VerbsDevice::ChoosePort(std::optional<int> wanted) {
  for (int port = 1; port <= limits_.phys_port_cnt; ++port) {
    // The library fills the start of the structure, as far as it knows it.
    if (wanted.value_or(port) == port &&
        verbs_.query_port(context_.get(), port,
                          reinterpret_cast<_compat_ibv_port_attr*>(&port_)) ==
            0 &&
        port_.state == IBV_PORT_ACTIVE) {
      return port;
    }
  }
  return Unusable(
      wanted ? absl::StrCat("port ", *wanted, " is not") : "no port is",
      " active; it has ", limits_.phys_port_cnt, ", which `rdma link` shows");
}

absl::Status VerbsDevice::ChooseGid(int port, std::optional<int> wanted) {
  int best = -1;
  // An address handle has eight bits for the index.
  for (int index = 0; index < std::min(port_.gid_tbl_len, 256); ++index) {
    ibv_gid_entry entry = {};
    if (wanted.value_or(index) == index &&
        verbs_.query_gid_ex(context_.get(), port, index, &entry, 0,
                            sizeof(entry)) == 0 &&
        GidPreference(entry) > best) {
      best = GidPreference(gid_ = entry);
    }
  }
  if (best >= 0) return absl::OkStatus();
  return Unusable("port ", port, " has no GID",
                  wanted ? absl::StrCat(" at index ", *wanted) : "",
                  "; `ibv_devinfo -v` lists them");
}

absl::Status VerbsDevice::ChooseMtu(std::optional<int> wanted) {
  for (int mtu = port_.active_mtu; mtu >= IBV_MTU_256; --mtu) {
    mtu_ = static_cast<ibv_mtu>(mtu);
    if (wanted.value_or(BytesOf(mtu_)) == BytesOf(mtu_)) {
      return absl::OkStatus();
    }
  }
  return Invalid("the MTU must be a power of two from 256 to the port's ",
                 BytesOf(port_.active_mtu));
}

absl::StatusOr<Device::Registration> VerbsDevice::Register(
    std::span<std::byte> memory, Access access) const {
  const int remote = access == Access::kRemoteRead ? IBV_ACCESS_REMOTE_READ : 0;
  ibv_mr* const region = verbs_.reg_mr_iova2(
      domain(), memory.data(), memory.size(),
      reinterpret_cast<uintptr_t>(memory.data()), access_ | remote);
  if (region == nullptr) return CannotRegister(memory.size());
  return Own(region);
}

absl::StatusOr<Device::Registration> VerbsDevice::Register(
    std::span<std::byte> memory, const Descriptor& dma_buf) const {
  if (verbs_.reg_dmabuf_mr == nullptr) {
    return Unusable("rdma-core lacks dma-buf");
  }
  ibv_mr* const region = verbs_.reg_dmabuf_mr(
      domain(), 0, memory.size(), reinterpret_cast<uintptr_t>(memory.data()),
      dma_buf.get(), access_);
  if (region == nullptr) return SystemError("cannot register a dma-buf");
  return Own(region);
}

Device::Registration VerbsDevice::Own(ibv_mr* region) const {
  return {region->lkey, region->rkey,
          Verbs::Owned<ibv_mr>(region, verbs_.dereg_mr)};
}

std::string VerbsDevice::ToString() const {
  char address[INET6_ADDRSTRLEN] = {};
  inet_ntop(AF_INET6, gid_.gid.raw, address, sizeof(address));
  return absl::StrCat(
      name(), " port ", gid_.port_num, ", ",
      ethernet() ? "RoCE" : absl::StrCat("InfiniBand LID ", port_.lid),
      ", GID ", gid_.gid_index, " (", address, "), MTU ", BytesOf(mtu_));
}

}  // namespace aethergraph
