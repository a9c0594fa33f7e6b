#include "rdma/verbs_queue_pair.h"

#include <algorithm>
#include <bit>
#include <thread>

#include "absl/memory/memory.h"
#include "engine/base/random.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

constexpr int kMostRequests = 512;
constexpr uint32_t kSequenceNumbers = 1 << 24;  // And queue-pair numbers.

// 4.096 microseconds times 2^16, for each of seven tries: a read from a dead
// daemon fails after about two seconds. Soft-RoCE takes 7 retries for no limit.
constexpr uint8_t kAckTimeout = 16;
constexpr uint8_t kRetries = 6;

bool IsValid(const v1::RdmaEndpoint& end) {
  return end.gid().size() == sizeof(ibv_gid) && end.lid() <= UINT16_MAX &&
         end.queue_pair() < kSequenceNumbers &&
         end.sequence_number() < kSequenceNumbers && end.reads_at_once() > 0 &&
         std::has_single_bit(end.mtu()) && end.mtu() >= BytesOf(IBV_MTU_256) &&
         end.mtu() <= BytesOf(IBV_MTU_4096);
}

}  // namespace

absl::StatusOr<ibv_ah_attr> Route(const v1::RdmaEndpoint& own, int port,
                                  int gid_index, const v1::RdmaEndpoint& peer,
                                  PacketPriority priority) {
  if (!IsValid(peer)) return Invalid("the RDMA endpoint is not valid");
  if (own.ethernet() != peer.ethernet()) {
    return absl::FailedPreconditionError(
        "one end is on RoCE and the other on InfiniBand: name another device");
  }
  ibv_ah_attr route = {.dlid = static_cast<uint16_t>(peer.lid()),
                       .sl = static_cast<uint8_t>(priority.service_level),
                       .port_num = static_cast<uint8_t>(port)};
  constexpr size_t kSubnetBytes = 8;
  if (own.needs_gid() || peer.needs_gid() ||
      own.gid().compare(0, kSubnetBytes, peer.gid(), 0, kSubnetBytes) != 0) {
    route.is_global = 1;
    route.grh = {.sgid_index = static_cast<uint8_t>(gid_index),
                 .hop_limit = 64,
                 .traffic_class = static_cast<uint8_t>(priority.traffic_class)};
    std::ranges::copy(peer.gid(), route.grh.dgid.raw);
  }
  return route;
}

VerbsQueuePair::VerbsQueuePair(const VerbsDevice& device)
    : device_(device),
      completions_(nullptr, device.verbs().destroy_cq),
      pair_(nullptr, device.verbs().destroy_qp) {}

absl::StatusOr<std::unique_ptr<QueuePair>> QueuePair::Create(
    const Device& device, Role role) {
  // A build has only one kind of device.
  return VerbsQueuePair::CreateOn(static_cast<const VerbsDevice&>(device),
                                  role);
}

absl::StatusOr<std::unique_ptr<QueuePair>> VerbsQueuePair::CreateOn(
    const VerbsDevice& device, Role role) {
  const ibv_device_attr& limits = device.limits();
  const bool reads = role == Role::kReads;
  // After an error every request reports, so there is an entry for each.
  const int depth =
      reads ? std::min({kMostRequests, limits.max_qp_wr, limits.max_cqe}) : 1;
  auto self = absl::WrapUnique(new VerbsQueuePair(device));
  self->completions_.reset(device.verbs().create_cq(
      device.domain()->context, depth, nullptr, nullptr, 0));
  if (self->completions_ == nullptr) {
    return SystemError("cannot make a completion queue");
  }
  ibv_qp_init_attr shape = {.send_cq = self->completions_.get(),
                            .recv_cq = self->completions_.get(),
                            .cap = {.max_send_wr = static_cast<uint32_t>(depth),
                                    .max_recv_wr = 1,
                                    .max_send_sge = 1,
                                    .max_recv_sge = 1},
                            .qp_type = IBV_QPT_RC};
  self->pair_.reset(device.verbs().create_qp(device.domain(), &shape));
  if (self->pair_ == nullptr) return SystemError("cannot make a queue pair");
  AG_RETURN_IF_ERROR(self->Modify(
      {.qp_state = IBV_QPS_INIT,
       .path_mtu = device.mtu(),
       .qp_access_flags = reads ? 0U : unsigned{IBV_ACCESS_REMOTE_READ},
       .port_num = static_cast<uint8_t>(device.gid().port_num)},
      IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
  self->requests_.resize(depth / kChainsInFlight);
  self->targets_.resize(depth / kChainsInFlight);

  v1::RdmaEndpoint& end = self->endpoint_;
  end.set_queue_pair(self->pair_->qp_num);
  end.set_sequence_number(Unpredictable() % kSequenceNumbers);
  end.set_gid(device.gid().gid.raw, sizeof(ibv_gid));
  end.set_lid(device.port().lid);
  end.set_ethernet(device.ethernet());
  end.set_needs_gid(device.ethernet() ||
                    (device.port().flags & IBV_QPF_GRH_REQUIRED) != 0);
  end.set_mtu(BytesOf(device.mtu()));
  end.set_reads_at_once(std::min(
      {limits.max_qp_rd_atom, limits.max_qp_init_rd_atom, int{UINT8_MAX}}));
  return self;
}

absl::Status VerbsQueuePair::Modify(ibv_qp_attr attributes, int mask) {
  return absl::ErrnoToStatus(
      device_.verbs().modify_qp(pair_.get(), &attributes, IBV_QP_STATE | mask),
      "cannot connect from " + device_.ToString());
}

absl::Status VerbsQueuePair::Connect(const v1::RdmaEndpoint& peer) {
  AG_ASSIGN_OR_RETURN(const ibv_ah_attr route,
                      Route(endpoint_, static_cast<int>(device_.gid().port_num),
                            static_cast<int>(device_.gid().gid_index), peer,
                            device_.priority()));
  const auto at_once = static_cast<uint8_t>(
      std::min(endpoint_.reads_at_once(), peer.reads_at_once()));
  const auto mtu = static_cast<ibv_mtu>(
      std::countr_zero(std::min(endpoint_.mtu(), peer.mtu()) / 128));
  AG_RETURN_IF_ERROR(Modify({.qp_state = IBV_QPS_RTR,
                             .path_mtu = mtu,
                             .rq_psn = peer.sequence_number(),
                             .dest_qp_num = peer.queue_pair(),
                             .ah_attr = route,
                             .max_dest_rd_atomic = at_once},
                            IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                                IBV_QP_MIN_RNR_TIMER));
  return Modify({.qp_state = IBV_QPS_RTS,
                 .path_mtu = mtu,
                 .sq_psn = endpoint_.sequence_number(),
                 .max_rd_atomic = at_once,
                 .timeout = kAckTimeout,
                 .retry_cnt = kRetries},
                IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                    IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

absl::Status VerbsQueuePair::Post(std::span<const RemoteSlot> slots,
                                  size_t bytes, std::byte* out, uint32_t key) {
  if (bytes > device_.port().max_msg_sz) {
    return OverLimit("the device reads at most ", device_.port().max_msg_sz,
                     " bytes at once");
  }
  for (size_t i = 0; i < slots.size(); ++i) {
    const bool last = i + 1 == slots.size();
    targets_[i] = {reinterpret_cast<uintptr_t>(out + i * bytes),
                   static_cast<uint32_t>(bytes), key};
    ibv_send_wr& request = requests_[i];
    request.next = last ? nullptr : &requests_[i + 1];
    request.sg_list = &targets_[i];
    request.num_sge = 1;
    request.opcode = IBV_WR_RDMA_READ;
    request.send_flags = last ? IBV_SEND_SIGNALED : 0;
    request.wr.rdma = {slots[i].address, slots[i].key};
  }
  ibv_send_wr* refused = nullptr;
  if (ibv_post_send(pair_.get(), requests_.data(), &refused) == 0) {
    return absl::OkStatus();
  }
  // Some devices refuse once an earlier read has failed.
  return absl::UnavailableError("the device refused an RDMA READ");
}

absl::Status VerbsQueuePair::Await(Cancelled cancelled) {
  constexpr int kSpins = 256;
  ibv_wc completion;
  int found = 0;
  for (int spins = 1;
       (found = ibv_poll_cq(completions_.get(), 1, &completion)) == 0;
       spins = spins % kSpins + 1) {
    if (spins < kSpins) continue;
    AG_RETURN_IF_ERROR(CheckCancelled(cancelled));
    std::this_thread::yield();
  }
  if (found > 0 && completion.status == IBV_WC_SUCCESS) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat(
      "an RDMA READ from ", device_.ToString(), " failed: ",
      device_.verbs().wc_status_str(found > 0 ? completion.status
                                              : IBV_WC_GENERAL_ERR)));
}

}  // namespace aethergraph
