#include "client/transport/replicas.h"

#include <algorithm>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/time/clock.h"
#include "client/transport/channel.h"
#include "client/transport/deadline.h"
#include "engine/base/mutex.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// How long a replica may take to answer when others could answer instead.
constexpr absl::Duration kSoon = absl::Seconds(5);

bool IsDown(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
}

// A replica that is behind may lack a node that another has reported.
bool IsBusyOrBehind(const absl::Status& status) {
  return absl::IsResourceExhausted(status) || absl::IsOutOfRange(status);
}

// Only CheckIsReplica gives this code.
bool IsForeign(const absl::Status& status) { return absl::IsAborted(status); }

// Whether `later` has all the types and attributes of `earlier`, in the same
// places. Counts and epochs may differ: one replica can be ahead of another.
bool Extends(const Schema& later, const Schema& earlier) {
  return std::ranges::all_of(earlier.types(), [&](TypeId type) {
    if (!later.Check(type).ok()) return false;
    const std::vector<AttributeInfo>& had = earlier[type].attributes;
    return later.Label(type) == earlier.Label(type) &&
           (earlier[type].external_ids == ExternalIds::kNone ||
            later[type].external_ids == earlier[type].external_ids) &&
           std::ranges::mismatch(had, later[type].attributes).in1 == had.end();
  });
}

bool HaveSameTypes(const Schema& a, const Schema& b) {
  return Extends(a, b) && Extends(b, a);
}

class Replicas final : public RemoteSource {
 public:
  Replicas(const std::vector<std::string>& addresses, ConnectOptions options)
      : options_(std::move(options)),
        patience_(std::exchange(options_.patience, absl::ZeroDuration())) {
    for (const std::string& address : addresses) replicas_.push_back({address});
  }

  // Connects to each replica that is up, and checks that they are alike.
  absl::Status ConnectToAll(Cancelled cancelled) {
    absl::Status down;
    bool any_answers = false;
    for (Replica& replica : replicas_) {
      const absl::Status status = Try(replica, cancelled, [](RemoteSource&) {
                                    return absl::StatusOr<bool>(true);
                                  }).status();
      if (IsDown(status)) {
        down = status;
        continue;
      }
      if (IsForeign(status)) return Invalid(status.message());
      AG_RETURN_IF_ERROR(At(replica.address, status));
      any_answers = true;
    }
    return any_answers ? absl::OkStatus() : At("no replica answers", down);
  }

  absl::StatusOr<Description> Describe(Cancelled cancelled) override {
    return OnAny(cancelled, [&](RemoteSource& one) {
      return DescribeChecked(one, cancelled);
    });
  }
  absl::StatusOr<Batch> Read(const Query& query, Cancelled cancelled) override {
    return OnAny(cancelled,
                 [&](RemoteSource& one) { return one.Read(query, cancelled); });
  }
  absl::StatusOr<std::shared_ptr<Source>> Pin(Cancelled cancelled) override {
    return OnAny(cancelled,
                 [&](RemoteSource& one) { return one.Pin(cancelled); });
  }
  absl::StatusOr<TagEpochs> ListTags(Cancelled cancelled) override {
    return OnAny(cancelled,
                 [&](RemoteSource& one) { return one.ListTags(cancelled); });
  }
  absl::StatusOr<std::shared_ptr<Source>> PinTag(const std::string& name,
                                                 Cancelled cancelled) override {
    return OnAny(cancelled, [&](RemoteSource& one) {
      return one.PinTag(name, cancelled);
    });
  }

  absl::Status Purge(Cancelled) override { return NeedsOne(); }
  absl::StatusOr<uint64_t> AddTag(const std::string&, Cancelled) override {
    return NeedsOne();
  }
  absl::Status DropTag(const std::string&, Cancelled) override {
    return NeedsOne();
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
    const MutexLock lock(mutex_);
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
  // mutex_ guards all its members but the address.
  struct Replica {
    std::string address;
    std::shared_ptr<RemoteSource> source = nullptr;  // Null until it answers.
    // The source's `disconnections` when its types were last found right.
    std::optional<uint64_t> checked_at = std::nullopt;
    size_t calls = 0;  // Those under way.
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
    const Deadline deadline(kSoon, cancelled);
    auto source = Connect(address, options_, deadline);
    if (source.ok()) return source;
    return deadline.Explain(source.status(), address);
  }

  // Describes a replica that is known to be right. Its types may have grown
  // since, so they become those that other replicas are compared with.
  absl::StatusOr<Description> DescribeChecked(RemoteSource& source,
                                              Cancelled cancelled) {
    AG_ASSIGN_OR_RETURN(Description graph, source.Describe(cancelled));
    const MutexLock lock(mutex_);
    for (const Replica& replica : replicas_) {
      if (replica.source.get() == &source && IsChecked(replica)) {
        expected_ = {replica.address, graph.schema};
      }
    }
    return graph;
  }

  bool IsChecked(const Replica& replica) const
      ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return replica.source != nullptr &&
           replica.checked_at == replica.source->disconnections();
  }

  enum class Verdict : uint8_t { kAlike, kUnlike, kNobodyToAsk };

  // Compares `schema` with the present types of the checked replicas.
  Verdict AskTheChecked(const Schema& schema, Cancelled cancelled) {
    Verdict verdict = Verdict::kNobodyToAsk;
    for (const Replica& replica : replicas_) {
      MutexLock lock(mutex_);
      if (!IsChecked(replica)) continue;
      const std::shared_ptr<RemoteSource> source = replica.source;
      lock.unlock();
      const auto graph = DescribeChecked(*source, Deadline(kSoon, cancelled));
      if (!graph.ok()) continue;
      if (HaveSameTypes(graph->schema, schema)) return Verdict::kAlike;
      verdict = Verdict::kUnlike;
    }
    return verdict;
  }

  // A daemon that is new to us, or has been away, may serve another graph.
  absl::Status CheckIsReplica(Replica& replica, RemoteSource& source,
                              Cancelled cancelled) {
    AG_ASSIGN_OR_RETURN(const Description graph, source.Describe(cancelled));
    const uint64_t disconnections = source.disconnections();
    MutexLock lock(mutex_);
    if (expected_.address.empty()) expected_ = {replica.address, graph.schema};
    const bool as_expected = HaveSameTypes(expected_.schema, graph.schema);
    lock.unlock();
    const Verdict verdict =
        as_expected ? Verdict::kAlike : AskTheChecked(graph.schema, cancelled);
    lock.lock();
    if (verdict == Verdict::kUnlike) replica.checked_at.reset();
    // All connections may have been lost at once, after the graph had grown. A
    // replica that was right before may then have more than we last saw.
    const bool has_grown =
        replica.checked_at && Extends(graph.schema, expected_.schema);
    if (verdict == Verdict::kAlike || has_grown) {
      replica.checked_at = disconnections;
      expected_ = {replica.address, graph.schema};
      return absl::OkStatus();
    }
    return absl::AbortedError(absl::StrCat(
        expected_.address == replica.address ? "the earlier daemon at " : "",
        expected_.address, " and ", replica.address,
        " are not replicas: their types or attributes differ"));
  }

  // Removes the best replica from `untried`, and returns it.
  Replica& Choose(std::vector<Replica*>& untried) {
    const absl::Time now = absl::Now();
    const MutexLock lock(mutex_);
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
    MutexLock lock(mutex_);
    ++replica.calls;
    std::shared_ptr<RemoteSource> source = replica.source;
    const bool checked = IsChecked(replica);
    lock.unlock();
    Result<Work> result = [&]() -> Result<Work> {
      if (source == nullptr) {
        AG_ASSIGN_OR_RETURN(source, ConnectSoon(replica.address, cancelled));
        const MutexLock connected(mutex_);
        // Another thread may have connected meanwhile.
        if (replica.source == nullptr) replica.source = source;
        source = replica.source;
      }
      if (!checked) {
        AG_RETURN_IF_ERROR(CheckIsReplica(replica, *source, cancelled));
      }
      return work(*source);
    }();
    const absl::Time now = absl::Now();
    lock.lock();
    --replica.calls;
    // A replica that hangs then takes at most a tenth of the time.
    replica.rests_until =
        IsDown(result.status()) || IsForeign(result.status())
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
        if (IsForeign(status)) {
          down = absl::UnavailableError(status.message());
        } else if (IsDown(status) || IsBusyOrBehind(status)) {
          (IsDown(status) ? down : refused).Update(status);
        } else {
          return result;
        }
      }
      AG_RETURN_IF_ERROR(refused);
      if (absl::Now() > give_up) return At("no replica answers", down);
      AG_RETURN_IF_ERROR(CheckCancelled(cancelled));
      std::this_thread::sleep_for(kCancelPollInterval);
    }
  }

  // Each replica gets these, and does not wait for a restart by itself.
  ConnectOptions options_;
  const absl::Duration patience_;
  std::vector<Replica> replicas_;  // The list itself never changes.
  mutable Mutex mutex_;
  uint64_t turns_ ABSL_GUARDED_BY(mutex_) = 0;
  // The types that a checked replica had when one was last asked.
  struct {
    std::string address;
    Schema schema;
  } expected_ ABSL_GUARDED_BY(mutex_);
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
  AG_RETURN_IF_ERROR(replicas->ConnectToAll(cancelled));
  return replicas;
}

}  // namespace aethergraph
