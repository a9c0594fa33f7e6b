#include "client/transport/read_call.h"

#include <utility>

#include "client/transport/reply_assembler.h"
#include "engine/base/status.h"
#include "proto/versions.h"
#include "proto/wire_queries.h"

namespace aethergraph {
namespace {

// Starts the call that answers a query. What the first release understands in
// full goes by that release's calls, so that its daemons can answer. All else
// goes by Read, which they refuse.
auto StartRpc(Stub& stub, const v1::ReadRequest& request, Call& call) {
  const auto start = [&](auto method, const auto& message) {
    return (stub.*method)(call.context(), message, call.queue(), &call);
  };
  if (!wire::FirstReleaseWouldIgnorePartOf(**wire::QueryIn(request))) {
    switch (request.query_case()) {
      case v1::ReadRequest::kSample:
        return start(&Stub::AsyncSample, request.sample());
      case v1::ReadRequest::kNeighbors:
        return start(&Stub::AsyncGetNeighbors, request.neighbors());
      case v1::ReadRequest::kDegrees:
        return start(&Stub::AsyncGetDegrees, request.degrees());
      case v1::ReadRequest::kHasEdges:
        return start(&Stub::AsyncHasEdges, request.has_edges());
      case v1::ReadRequest::kFeatures:
        return start(&Stub::AsyncGetFeatures, request.features());
      case v1::ReadRequest::kExternalIds:
        return start(&Stub::AsyncGetExternalIds, request.external_ids());
      case v1::ReadRequest::kNodes:
        return start(&Stub::AsyncGetNodes, request.nodes());
      case v1::ReadRequest::kPartitions:
        return start(&Stub::AsyncGetPartitions, request.partitions());
      default:
        break;
    }
  }
  return start(&Stub::AsyncRead, request);
}

}  // namespace

ReadCall::ReadCall(const Channel& channel, v1::ReadRequest request,
                   std::shared_ptr<SharedRegion> region, BlockPool& pool,
                   std::function<void()> reattach, Cancelled cancelled)
    : channel_(channel),
      region_(std::move(region)),
      pool_(pool),
      reattach_(std::move(reattach)),
      call_(channel.timeout(), channel.token(), cancelled) {
  if (region_ != nullptr) {
    v1::SharedMemoryState& state =
        *wire::MutableReadOptions(request).mutable_shared_memory();
    state = region_->OpenCall();
    open_.reset(region_.get());
    open_.get_deleter().call = state.call();
  }
  channel_.SendSeen(call_);
  rpc_ = StartRpc(channel_.stub(), request, call_);
}

ReadCall::~ReadCall() {
  if (finished_) return;
  call_.context()->TryCancel();
  AwaitStart();
  call_.Finish(*rpc_).IgnoreError();
}

void ReadCall::AwaitStart() {
  if (!std::exchange(started_, true)) call_.Await();
}

const v1::Reply* ReadCall::Next() {
  AwaitStart();
  rpc_->Read(&reply_, &call_);
  if (!call_.Await()) return nullptr;
  restarted_ |= reply_.header().unknown_session();
  channel_.seen().Raise(reply_.header().epoch());
  return &reply_;
}

absl::Status ReadCall::Finish() {
  finished_ = true;
  AG_RETURN_IF_ERROR(channel_.Located(call_.Finish(*rpc_)));
  if (restarted_) reattach_();
  return absl::OkStatus();
}

absl::StatusOr<Batch> ReadCall::Assemble() {
  ReplyAssembler assembler(pool_, region_.get());
  while (const v1::Reply* const reply = Next()) {
    AG_RETURN_IF_ERROR(assembler.Add(*reply));
  }
  AG_RETURN_IF_ERROR(Finish());
  return std::move(assembler).Finish();
}

}  // namespace aethergraph
