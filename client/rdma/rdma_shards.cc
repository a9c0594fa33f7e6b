#include "client/rdma/rdma_shards.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "client/transport/deadline.h"
#include "client/transport/replica_set.h"
#include "client/transport/replicas.h"
#include "client/transport/row_merger.h"
#include "engine/base/status.h"
#include "engine/threads/job.h"

namespace aethergraph {
namespace {

constexpr size_t kRowsWorthThreads = 4096;
constexpr size_t kMostThreads = 8;

// The client of one daemon. It reconnects to whatever comes up at the address,
// so this checks that it is still the same shard of the same graph.
class Replica {
 public:
  absl::Status Open(const std::string& address, const RdmaOptions& options,
                    const ConnectOptions& by_grpc, Cancelled cancelled) {
    address_ = address;
    AG_ASSIGN_OR_RETURN(daemon_,
                        RemoteSource::Connect(address, by_grpc, cancelled));
    AG_ASSIGN_OR_RETURN(role_, daemon_->GetRole(cancelled));
    AG_ASSIGN_OR_RETURN(
        client_, RdmaFeatureClient::Connect(address, options, cancelled));
    return absl::OkStatus();
  }

  RdmaFeatureClient& client() const { return *client_; }
  std::string Label() const {
    return absl::StrCat(role_.shard.Label(), " at ", address_);
  }

  absl::StatusOr<GatheredRows> Gather(std::span<const int64_t> ids,
                                      const GatherOptions& options,
                                      Cancelled cancelled) {
    AG_ASSIGN_OR_RETURN(GatheredRows rows,
                        client_->Gather(ids, options, cancelled));
    // The client reads another daemon only after a new advertisement.
    const uint64_t refreshes = client_->stats().refreshes;
    if (checked_at_ == refreshes) return rows;
    AG_ASSIGN_OR_RETURN(const DaemonRole now, daemon_->GetRole(cancelled));
    const bool same_graph =
        now.replicates() ? now.identity == role_.identity
                         : now.fingerprint == role_.fingerprint &&
                               now.epoch == role_.epoch && now.run == role_.run;
    if (!same_graph || now.shard != role_.shard) {
      return absl::UnavailableError("it now serves another graph or shard");
    }
    checked_at_ = refreshes;
    return rows;
  }

 private:
  std::string address_;
  std::shared_ptr<RemoteSource> daemon_;
  DaemonRole role_;  // As it was at first.
  std::shared_ptr<RdmaFeatureClient> client_;
  // The client's `refreshes` at the last check.
  std::atomic<uint64_t> checked_at_ = 0;
};

struct Owner {
  std::deque<Replica> replicas;
  std::atomic<size_t> in_use = 0;

  RdmaFeatureClient& client() const { return replicas[in_use].client(); }
};

// Reads the owners at once, each straight into the result. A small gather reads
// them in turn, since that takes less time than starting threads.
class ShardedClient final : public RdmaFeatureClient {
 public:
  ShardedClient(std::vector<Owner> owners, absl::Duration timeout)
      : owners_(std::move(owners)), timeout_(timeout) {}

  bool Exports(std::string_view node_type,
               std::string_view attribute) const override {
    return std::ranges::all_of(owners_, [&](const Owner& owner) {
      return owner.client().Exports(node_type, attribute);
    });
  }

  Stats stats() const override {
    Stats total;
    for (const Owner& owner : owners_) {
      for (const Replica& replica : owner.replicas) {
        const Stats one = replica.client().stats();
        total.rows += one.rows;
        total.retried_rows += one.retried_rows;
        total.fallback_rows += one.fallback_rows;
        total.refreshes += one.refreshes;
        total.connections += one.connections;
      }
    }
    total.staging = owners_[0].client().stats().staging;
    return total;
  }

  absl::StatusOr<PathInUse> PathTo(int gpu) override {
    return owners_[0].client().PathTo(gpu);
  }

 private:
  absl::StatusOr<GatheredRows> GatherRows(std::span<const int64_t> ids,
                                          const GatherOptions& options,
                                          Cancelled cancelled) override {
    AG_RETURN_IF_ERROR(CheckCount(ids.size()));
    const auto count = static_cast<uint32_t>(owners_.size());
    const Division division(ids, count);
    std::vector<std::vector<uint32_t>> positions(count);
    for (uint32_t i = 0; i < ids.size(); ++i) {
      positions[division.owners[i]].push_back(i);
    }
    // The first read allocates the result, so the others must wait for it. If
    // they are to run in parallel, it takes only one row.
    const bool parallel = ids.size() >= kRowsWorthThreads;
    const uint32_t first = ids.empty() ? 0 : division.owners[0];
    const size_t head = parallel ? 1 : positions[first].size();
    GatherOptions whole = options;
    whole.part = {std::span(positions[first]).first(head), ids.size()};
    AG_ASSIGN_OR_RETURN(
        GatheredRows rows,
        From(first, std::span(division.shares[first]).first(head), whole,
             cancelled));
    whole.allocator = [&](DType dtype,
                          const Shape& shape) -> absl::StatusOr<std::byte*> {
      if (dtype == rows.array.dtype && shape == rows.array.shape) {
        return rows.array.data.data();
      }
      return absl::AbortedError("the attribute was replaced during the gather");
    };
    Job job(parallel ? kMostThreads : 1, [&](std::string_view, double) {
      return CheckCancelled(cancelled);
    });
    // Gathers begin at different shards, so that they do not all meet at one.
    AG_RETURN_IF_ERROR(job.ForEach(count, [&](size_t turn) {
      const uint32_t shard = (first + turn) % count;
      const size_t done = turn == 0 ? head : 0;
      if (positions[shard].size() == done) return absl::OkStatus();
      GatherOptions share = whole;
      share.part = {std::span(positions[shard]).subspan(done), ids.size()};
      return From(shard, std::span(division.shares[shard]).subspan(done), share,
                  [&] { return !job.Advance(0).ok(); })
          .status();
    }));
    return rows;
  }

  // Reads from the shard's replica that is in use, and from the next while that
  // is down or behind.
  absl::StatusOr<GatheredRows> From(uint32_t shard,
                                    std::span<const int64_t> ids,
                                    const GatherOptions& options,
                                    Cancelled cancelled) {
    // How long a shard may lack a node that another shard has reported.
    constexpr absl::Duration kBehind = absl::Milliseconds(500);
    const absl::Time start = absl::Now();
    Owner& owner = owners_[shard];
    for (size_t tries = 1;; ++tries) {
      size_t used = owner.in_use;
      Replica& replica = owner.replicas[used];
      absl::StatusOr<GatheredRows> rows =
          replica.Gather(ids, options, cancelled);
      const bool down = IsDown(rows.status());
      if (!down && !absl::IsOutOfRange(rows.status())) return rows;
      owner.in_use.compare_exchange_strong(used,
                                           (used + 1) % owner.replicas.size());
      if (tries >= owner.replicas.size() &&
          absl::Now() - start > (down ? timeout_ : kBehind)) {
        return down ? At(replica.Label(), rows.status()) : rows.status();
      }
      AG_RETURN_IF_ERROR(Pause(cancelled));
    }
  }

  std::vector<Owner> owners_;
  const absl::Duration timeout_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<RdmaFeatureClient>> ConnectRdmaToShards(
    const std::vector<std::string>& addresses, const RdmaOptions& options,
    Cancelled cancelled) {
  const ConnectOptions by_grpc = {.transport = Transport::kTcp,
                                  .timeout = options.timeout,
                                  .pool_bytes = size_t{2} << 20,
                                  .credentials = options.credentials};
  AG_ASSIGN_OR_RETURN(const auto graph,
                      ConnectToReplicas(addresses, by_grpc, cancelled));
  const std::vector<std::vector<std::string>> shards = graph->shards();
  if (shards.empty()) {
    return Invalid(
        "RDMA reads one daemon or a set of shards, and these daemons are not "
        "shards");
  }
  std::vector<Owner> owners(shards.size());
  for (size_t shard = 0; shard < shards.size(); ++shard) {
    for (const std::string& address : shards[shard]) {
      AG_RETURN_IF_ERROR(
          At(address, owners[shard].replicas.emplace_back().Open(
                          address, options, by_grpc, cancelled)));
    }
  }
  return std::make_shared<ShardedClient>(std::move(owners), options.timeout);
}

}  // namespace aethergraph
