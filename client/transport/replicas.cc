#include "client/transport/replicas.h"

#include <algorithm>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/time/clock.h"
#include "client/transport/channel.h"
#include "client/transport/deadline.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

bool IsDown(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
}

// One that is behind may lack a node that another has told of.
bool IsBusyOrBehind(const absl::Status& status) {
  return absl::IsResourceExhausted(status) || absl::IsOutOfRange(status);
}

// Counts and epochs may differ: one replica can be ahead of another.
bool HaveSameTypes(const Schema& a, const Schema& b) {
  return a.node_types.size() == b.node_types.size() &&
         a.edge_types.size() == b.edge_types.size() &&
         std::ranges::all_of(a.types(), [&](TypeId type) {
           return a.Label(type) == b.Label(type) &&
                  a[type].external_ids == b[type].external_ids &&
                  a[type].attributes == b[type].attributes;
         });
}

class Replicas final : public RemoteSource {
 public:
  Replicas(const std::vector<std::string>& addresses, ConnectOptions options)
      : options_(std::move(options)),
        patience_(std::exchange(options_.patience, absl::ZeroDuration())) {
    for (const std::string& address : addresses) replicas_.push_back({address});
  }

  absl::Status Meet(Cancelled cancelled) {
    absl::Status down;
    std::optional<std::pair<std::string, Schema>> first;
    for (Replica& replica : replicas_) {
      const absl::StatusOr<Description> graph =
          Try(replica, cancelled,
              [&](RemoteSource& one) { return one.Describe(cancelled); });
      if (IsDown(graph.status())) {
        down = graph.status();
        continue;
      }
      AG_RETURN_IF_ERROR(At(replica.address, graph.status()));
      if (!first) first.emplace(replica.address, graph->schema);
      if (!HaveSameTypes(first->second, graph->schema)) {
        return Invalid(first->first, " and ", replica.address,
                       " are not replicas: their types or attributes differ");
      }
    }
    return first ? absl::OkStatus() : At("no replica answers", down);
  }

  absl::StatusOr<Description> Describe(Cancelled cancelled) override {
    return OnAny(cancelled,
                 [&](RemoteSource& one) { return one.Describe(cancelled); });
  }
  absl::StatusOr<Batch> Read(const Query& query, Cancelled cancelled) override {
    return OnAny(cancelled,
                 [&](RemoteSource& one) { return one.Read(query, cancelled); });
  }
  absl::StatusOr<std::shared_ptr<Source>> Pin(Cancelled cancelled) override {
    return OnAny(cancelled,
                 [&](RemoteSource& one) { return one.Pin(cancelled); });
  }

  absl::StatusOr<WriteResult> Write(const WriteBatch&, Cancelled) override {
    return NeedsOne();
  }
  absl::Status Checkpoint(Cancelled) override { return NeedsOne(); }
  absl::StatusOr<std::shared_ptr<Source>> PinAgain(uint64_t,
                                                   Cancelled) override {
    return NeedsOne();
  }
  absl::StatusOr<std::string> Metrics(Cancelled) override { return NeedsOne(); }
  absl::Status Backup(const std::filesystem::path&, Cancelled) override {
    return NeedsOne();
  }

  // Shared memory if any of them gives it.
  Transport transport() const override {
    const std::scoped_lock lock(mutex_);
    return std::ranges::any_of(replicas_,
                               [](const Replica& replica) {
                                 return replica.source != nullptr &&
                                        replica.source->transport() ==
                                            Transport::kSharedMemory;
                               })
               ? Transport::kSharedMemory
               : Transport::kTcp;
  }

 private:
  struct Replica {
    std::string address;
    std::shared_ptr<RemoteSource> source = nullptr;  // Until it has answered.
    size_t calls = 0;                                // Under way.
    uint64_t last_turn = 0;
    absl::Time rests_until = absl::InfinitePast();
  };

  template <class Work>
  using Result = std::invoke_result_t<Work, RemoteSource&>;

  static absl::Status NeedsOne() {
    return absl::FailedPreconditionError(
        "replicas are only for reading the graph: connect to one daemon");
  }

  absl::StatusOr<std::shared_ptr<RemoteSource>> ConnectSoon(
      const std::string& address, Cancelled cancelled) const {
    const Deadline deadline(absl::Seconds(5), cancelled);
    auto source = Connect(address, options_, deadline);
    if (source.ok()) return source;
    return deadline.Explain(source.status(), address);
  }

  // The best of `untried`, which it takes from there.
  Replica& Choose(std::vector<Replica*>& untried) {
    const absl::Time now = absl::Now();
    const std::scoped_lock lock(mutex_);
    Replica* const best =
        std::ranges::min(untried, {}, [&](const Replica* replica) {
          return std::tuple(std::max(replica->rests_until, now), replica->calls,
                            replica->last_turn);
        });
    std::erase(untried, best);
    best->last_turn = ++turns_;
    return *best;
  }

  template <class Work>
  Result<Work> Try(Replica& replica, Cancelled cancelled, const Work& work) {
    const absl::Time start = absl::Now();
    std::unique_lock lock(mutex_);
    ++replica.calls;
    std::shared_ptr<RemoteSource> source = replica.source;
    lock.unlock();
    Result<Work> result = [&]() -> Result<Work> {
      if (source == nullptr) {
        AG_ASSIGN_OR_RETURN(source, ConnectSoon(replica.address, cancelled));
      }
      return work(*source);
    }();
    const absl::Time now = absl::Now();
    lock.lock();
    --replica.calls;
    if (replica.source == nullptr) replica.source = source;
    // One that hangs then takes at most a tenth of the time.
    replica.rests_until =
        IsDown(result.status())
            ? now + std::max(absl::Seconds(1), 9 * (now - start))
            : absl::InfinitePast();
    return result;
  }

  template <class Work>
  Result<Work> OnAny(Cancelled cancelled, const Work& work) {
    AG_RETURN_IF_ERROR(CheckNotForked());
    const absl::Time give_up =
        absl::Now() + std::min(patience_, options_.timeout);
    while (true) {
      std::vector<Replica*> untried;
      untried.reserve(replicas_.size());
      for (Replica& replica : replicas_) untried.push_back(&replica);
      absl::Status down;
      absl::Status refused;
      while (!untried.empty()) {
        Result<Work> result = Try(Choose(untried), cancelled, work);
        const absl::Status& status = result.status();
        if (!IsDown(status) && !IsBusyOrBehind(status)) {
          return result;
        }
        (IsDown(status) ? down : refused).Update(status);
      }
      AG_RETURN_IF_ERROR(refused);
      if (absl::Now() > give_up) return At("no replica answers", down);
      AG_RETURN_IF_ERROR(CheckCancelled(cancelled));
      std::this_thread::sleep_for(kCancelPollInterval);
    }
  }

  ConnectOptions options_;  // For each, which waits for no restart by itself.
  const absl::Duration patience_;
  mutable std::mutex mutex_;  // Guards all below but the addresses.
  std::vector<Replica> replicas_;
  uint64_t turns_ = 0;
};

}  // namespace

absl::StatusOr<std::shared_ptr<RemoteSource>> ConnectToReplicas(
    const std::vector<std::string>& addresses, const ConnectOptions& options,
    Cancelled cancelled) {
  if (addresses.empty()) return Invalid("the list of addresses is empty");
  if (addresses.size() == 1) {
    return RemoteSource::Connect(addresses[0], options, cancelled);
  }
  auto replicas = std::make_shared<Replicas>(addresses, options);
  AG_RETURN_IF_ERROR(replicas->Meet(cancelled));
  return replicas;
}

}  // namespace aethergraph
