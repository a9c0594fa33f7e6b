#include "client/rdma/rdma_connection.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/memory/memory.h"

namespace aethergraph {
namespace {

class CardFeed final : public Feed {
 public:
  CardFeed(QueuePair& pair, uint32_t key, const RemoteTable& table,
           size_t slot_bytes, std::vector<RemoteSlot>& slots,
           Cancelled cancelled)
      : pair_(pair),
        key_(key),
        table_(table),
        slot_bytes_(slot_bytes),
        slots_(slots),
        cancelled_(cancelled) {}

  size_t max_slots_at_once() const override { return pair_.max_chain_length(); }

  absl::Status Start(WantedRows wanted, size_t part,
                     std::byte* address) override {
    // Await checks for cancellation only when it has to wait, which with a fast
    // card may be never.
    if (part + 1 == Stage::kParts) {
      AG_RETURN_IF_ERROR(CheckCancelled(cancelled_));
    }
    slots_.clear();
    for (const WantedRow row : wanted) slots_.push_back(table_.SlotOf(row.id));
    return pair_.Post(slots_, slot_bytes_, address, key_);
  }

  absl::Status Finish() override { return pair_.Await(cancelled_); }

 private:
  QueuePair& pair_;
  const uint32_t key_;
  const RemoteTable& table_;
  const size_t slot_bytes_;
  std::vector<RemoteSlot>& slots_;
  const Cancelled cancelled_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RdmaConnection>> RdmaConnection::Open(
    const Channel& channel, const Device& device, std::unique_ptr<Stage> stage,
    Cancelled cancelled) {
  AG_ASSIGN_OR_RETURN(Device::Registration registration,
                      stage->Register(device));
  AG_ASSIGN_OR_RETURN(std::unique_ptr<QueuePair> pair,
                      QueuePair::Create(device, QueuePair::Role::kReads));
  auto self = absl::WrapUnique(
      new RdmaConnection(std::move(stage), std::move(registration),
                         std::move(pair), channel.token()));
  AG_RETURN_IF_ERROR(self->Connect(channel, cancelled));
  return self;
}

RdmaConnection::RdmaConnection(std::unique_ptr<Stage> stage,
                               Device::Registration registration,
                               std::unique_ptr<QueuePair> pair,
                               const std::string& token)
    : stage_(std::move(stage)),
      registration_(std::move(registration)),
      pair_(std::move(pair)),
      call_(absl::InfiniteDuration(), token, cancelled_) {}

RdmaConnection::~RdmaConnection() {
  if (stream_ == nullptr) return;
  call_.context()->TryCancel();
  call_.Finish(*stream_).IgnoreError();
}

absl::Status RdmaConnection::Connect(const Channel& channel,
                                     Cancelled cancelled) {
  cancelled_ = cancelled;
  const absl::Cleanup forget = [&] { cancelled_ = NeverCancelled; };
  auto rpc = channel.stub().AsyncConnectRdma(call_.context(), pair_->endpoint(),
                                             call_.queue(), &call_);
  v1::RdmaConnection connection;
  if (!call_.Await() || (rpc->Read(&connection, &call_), !call_.Await())) {
    AG_RETURN_IF_ERROR(channel.Located(call_.Finish(*rpc)));
    return Corrupt("the daemon sent no RDMA endpoint");
  }
  stream_ = std::move(rpc);
  instance_ = connection.instance();
  return pair_->Connect(connection.endpoint());
}

absl::StatusOr<std::vector<WantedRow>> RdmaConnection::Read(
    const RemoteTable& table, WantedRows wanted, const Array& out,
    Cancelled cancelled) {
  CardFeed feed(*pair_, registration_->lkey, table, SlotBytes(out.row_bytes()),
                slots_, cancelled);
  return Transfer(feed, *stage_, wanted, out);
}

}  // namespace aethergraph
