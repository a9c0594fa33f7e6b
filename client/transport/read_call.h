#ifndef AETHERGRAPH_CLIENT_TRANSPORT_READ_CALL_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_READ_CALL_H_

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "client/transport/channel.h"
#include "client/transport/shared_region.h"
#include "engine/memory/block_pool.h"
#include "engine/sampling/batch.h"

namespace aethergraph {

// A query that a daemon is answering. Starting it does not wait, so one thread
// can have several daemons at work. Destroying it early cancels it.
class ReadCall {
 public:
  // `region` is null for TCP. `reattach` is called after a reply from a daemon
  // that does not know the region, because it has been restarted.
  ReadCall(const Channel& channel, v1::ReadRequest request,
           std::shared_ptr<SharedRegion> region, BlockPool& pool,
           std::function<void()> reattach, Cancelled cancelled);
  ReadCall(const ReadCall&) = delete;
  ReadCall& operator=(const ReadCall&) = delete;
  ~ReadCall();

  // Waits for the whole answer.
  absl::StatusOr<Batch> Assemble();

  // In place of Assemble, these give the answer a message at a time. Next
  // invalidates the last message. When it returns null, call Finish.
  const v1::Reply* Next();
  absl::Status Finish();

  SharedRegion* region() const { return region_.get(); }
  BlockPool& pool() const { return pool_; }

 private:
  struct CloseCall {
    void operator()(SharedRegion* region) const { region->CloseCall(call); }
    uint64_t call;
  };

  void AwaitStart();

  const Channel& channel_;
  const std::shared_ptr<SharedRegion> region_;
  BlockPool& pool_;
  const std::function<void()> reattach_;
  std::unique_ptr<SharedRegion, CloseCall> open_;
  Call call_;
  std::unique_ptr<grpc::ClientAsyncReader<v1::Reply>> rpc_;
  v1::Reply reply_;
  bool started_ = false;
  bool finished_ = false;
  bool restarted_ = false;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_READ_CALL_H_
