#ifndef AETHERGRAPH_CLIENT_RDMA_CARD_H_
#define AETHERGRAPH_CLIENT_RDMA_CARD_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "client/rdma/rdma_connection.h"
#include "client/transport/channel.h"
#include "engine/base/mutex.h"
#include "engine/memory/block_pool.h"
#include "rdma/device.h"
#include "rdma/remote_table.h"
#include "rdma/stage.h"

namespace aethergraph {

// One of a client's cards, with its idle stages and its idle connections to the
// daemon. It lends them to gathers, and makes more as needed. Thread-safe.
//
// Each gather gets one connection. Large ones also share a few extra
// connections, so the total is at most the number of threads plus those few.
class Card {
 public:
  // Where a stage is, and how slots reach it.
  struct Destination {
    int gpu = GatheredRows::kHost;
    bool gpu_direct = false;

    auto operator<=>(const Destination&) const = default;
  };

  // A stage, and the connections that read into it. Only one thread may use it
  // at a time. Give it to Return after a success. After an error destroy it
  // instead, because reads may still be in flight.
  class Loan;

  // A gather gets up to `queue_pairs` connections. `channel`, and `pool` for
  // results on the host, must outlive the card.
  Card(std::unique_ptr<Device> device, const Channel& channel, BlockPool& pool,
       size_t queue_pairs)
      : device_(std::move(device)),
        channel_(channel),
        pool_(pool),
        most_extras_(queue_pairs - 1) {}

  const Device& device() const { return *device_; }

  // Equips a new loan for a gather of `rows` rows.
  absl::Status Lend(Loan& loan, Destination destination, size_t rows,
                    size_t row_bytes, Cancelled cancelled);
  void Return(Loan& loan);

  // Closes the connections that are not lent, and frees the stages.
  void CloseIdle();

 private:
  struct RegisteredStage {
    std::unique_ptr<Stage> stage;
    Device::Registration registration;  // Destroyed first.
  };
  using Stages = std::multimap<Destination, RegisteredStage>;

  absl::StatusOr<RegisteredStage> NewStage(Destination destination,
                                           size_t part_bytes) const;
  absl::Status AddStage(Loan& loan, Destination destination, size_t row_bytes);
  absl::Status AddConnection(Loan& loan, Cancelled cancelled);

  const std::unique_ptr<Device> device_;
  const Channel& channel_;
  BlockPool& pool_;
  const size_t most_extras_;

  Mutex mutex_;
  Stages idle_stages_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<RdmaConnection>> idle_connections_
      ABSL_GUARDED_BY(mutex_);
  size_t extras_lent_ ABSL_GUARDED_BY(mutex_) = 0;
};

class Card::Loan {
 public:
  explicit Loan(Card& card) : card_(card) {}
  Loan(const Loan&) = delete;
  ~Loan();

  Stage& stage() { return *stage_.mapped().stage; }
  // How many of the connections had to be opened.
  size_t opened() const { return opened_; }
  // Whether all of them lead to this run of the daemon.
  bool ConnectsTo(uint64_t instance) const;

  // Reads each wanted row into `out` once, and returns those that were torn.
  // `table` must cover them all.
  absl::StatusOr<std::vector<WantedRow>> Read(const RemoteTable& table,
                                              WantedRows wanted,
                                              const Array& out,
                                              Cancelled cancelled);

 private:
  friend class Card;

  Card& card_;
  // Members are destroyed last to first, so the card stops writing before the
  // stage's memory is freed.
  Stages::node_type stage_;
  absl::InlinedVector<std::unique_ptr<RdmaConnection>, 4> connections_;
  size_t extras_ = 0;  // Its share of the card's `extras_lent_`.
  size_t opened_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_RDMA_CARD_H_
