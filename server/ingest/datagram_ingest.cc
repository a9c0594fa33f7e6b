#include "server/ingest/datagram_ingest.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "engine/base/status.h"
#include "engine/os/process.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

// A sender's large datagrams may arrive on one queue and its small ones on
// another. A datagram that is ahead of its sequence waits this long for the
// earlier ones.
constexpr std::chrono::milliseconds kReorderWait{20};

static_assert(std::to_underlying(Defect::kMalformed) ==
              std::to_underlying(DropCause::kMalformed));

// Makes external ids of the plain ones.
void TakeIdsAsExternal(Events& run) {
  const auto convert = [](Array& plain, External& external) {
    if (external) return;
    external = External::Numbers(plain.As<int64_t>());
    plain = {};
  };
  if (TakesIds(run.action)) convert(run.ids, run.external_ids);
  if (IsOnEdges(run.action)) convert(run.dst, run.external_dst);
}

}  // namespace

DatagramIngest::DatagramIngest(Store& store, DatagramKey key,
                               std::vector<Queue> queues, EventIds event_ids)
    : store_(store),
      key_(std::move(key)),
      queues_(std::move(queues)),
      event_ids_(event_ids),
      senders_(store.Pin()->cursors()),
      heads_(queues_.size()),
      committer_(
          [this](const std::stop_token& stop) { CommitUntilStopped(stop); }) {
  for (const Queue& queue : queues_) {
    prometheus::Counter& received = queue.metrics->ReceivedCounter(queue.name);
    pollers_.emplace_back(
        [this, &queue, &received](const std::stop_token& stop) {
          PollUntilStopped(queue, received, stop);
        });
  }
}

DatagramIngest::~DatagramIngest() {
  for (std::jthread& poller : pollers_) poller.request_stop();
  pollers_.clear();
  committer_.request_stop();
  WakeCommitter();
}

void DatagramIngest::WakeCommitter() {
  wakeups_.fetch_add(1, std::memory_order_release);
  wakeups_.notify_one();
}

void DatagramIngest::PollUntilStopped(const Queue& queue,
                                      prometheus::Counter& received,
                                      const std::stop_token& stop) {
  if (queue.core) PinThread(*queue.core);
  uint64_t dropped = 0;
  for (Clock::time_point due; !stop.stop_requested();) {
    if (const size_t count = queue.receiver->Poll()) {
      received.Increment(static_cast<double>(count));
      queue.metrics->lag().Increment(static_cast<double>(count));
      WakeCommitter();
    }
    if (Clock::now() < due) continue;
    due = Clock::now() + std::chrono::milliseconds(Receiver::kWaitMilliseconds);
    const uint64_t earlier = std::exchange(dropped, queue.receiver->Dropped());
    if (dropped > earlier) {
      queue.metrics->CountDropped(DropCause::kOverload, dropped - earlier);
    }
  }
}

void DatagramIngest::CommitUntilStopped(const std::stop_token& stop) {
  while (true) {
    // These two are read before the rings. So a frame that is pushed later
    // ends the wait below, and one pushed before a stop is still committed.
    const uint32_t wakeups = wakeups_.load(std::memory_order_acquire);
    const bool stopping = stop.stop_requested();
    if (std::vector<Accepted> accepted; TakeDatagrams(accepted)) {
      for (std::span rest = accepted; !rest.empty();) {
        rest = rest.subspan(Commit(rest));
      }
      senders_.Trim();
    } else if (std::ranges::any_of(
                   heads_, [](const auto& head) { return head.has_value(); })) {
      std::this_thread::sleep_for(kReorderWait / 100);
    } else if (stopping) {
      return;
    } else {
      wakeups_.wait(wakeups, std::memory_order_acquire);
    }
  }
}

bool DatagramIngest::TakeDatagrams(std::vector<Accepted>& accepted) {
  bool took = false;
  for (size_t bytes = 0; bytes < kGroupBytes; took = true) {
    const size_t decoded = DecodeHeads();
    std::optional<Head> head = TakeDueHead();
    if (decoded == 0 && !head) break;
    bytes += decoded;
    if (head) CheckSequence(*std::move(head), accepted);
  }
  return took;
}

size_t DatagramIngest::DecodeHeads() {
  size_t bytes = 0;
  for (size_t i = 0; i < queues_.size(); ++i) {
    SharedMemoryRing<Frame>& ring = queues_[i].receiver->ring();
    if (heads_[i] || ring.waiting() == 0) continue;
    const auto [payload, arrival] = ring.Front();
    bytes += std::max(payload.size(), kLeastMessageBytes);
    if (auto datagram = DecodeDatagram(payload, key_)) {
      heads_[i] = {*std::move(datagram), arrival, queues_[i].metrics};
    } else {
      Drop(*queues_[i].metrics, static_cast<DropCause>(datagram.error().defect),
           datagram.error().reason);
    }
    ring.Release();
  }
  return bytes;
}

std::optional<DatagramIngest::Head> DatagramIngest::TakeDueHead() {
  std::optional<Head>* first = nullptr;
  Clock::time_point earliest = Clock::now();
  for (std::optional<Head>& head : heads_) {
    if (!head || head->arrival > earliest) continue;
    const bool held =
        heads_.size() > 1 && senders_.IsAheadOfSequence(head->datagram.header);
    const Clock::time_point due =
        held ? head->arrival + kReorderWait : head->arrival;
    if (due > earliest) continue;
    earliest = due;
    first = &head;
  }
  return first == nullptr ? std::nullopt : std::exchange(*first, std::nullopt);
}

void DatagramIngest::CheckSequence(Head head, std::vector<Accepted>& accepted) {
  IngestMetrics& metrics = *head.metrics;
  const DatagramHeader& header = head.datagram.header;
  const auto [order, skipped] = senders_.RecordArrival(header);
  if (order == Senders::Order::kRepeat) {
    return Drop(metrics, DropCause::kRepeat);
  }
  if (order == Senders::Order::kTooLate) {
    return Drop(metrics, DropCause::kTooLate);
  }
  if (order == Senders::Order::kLate) {
    metrics.reordered().Increment();
    metrics.lost().Decrement();
  }
  metrics.lost().Increment(static_cast<double>(skipped));
  if (event_ids_ == EventIds::kExternal) {
    std::ranges::for_each(head.datagram.runs, TakeIdsAsExternal);
  }
  accepted.push_back({header, std::move(head.datagram.runs), &metrics,
                      MessageOutcome{header.time}});
}

absl::Status DatagramIngest::AddTo(Group& group, Accepted& datagram) {
  datagram.late_rows = 0;
  const auto remove_late_rows = [this, &datagram](UpdateFeatures& update) {
    // Numbers become lists if their attribute holds lists, and late rows can be
    // removed only where all rows have one size.
    if (IsRagged(update.rows.values.dtype)) {
      return Invalid("attribute ", Quote(update.rows.name),
                     ": a datagram cannot set rows of ",
                     NameOf(update.rows.values.dtype),
                     "; write them through a connection or Kafka");
    }
    AG_ASSIGN_OR_RETURN(const uint64_t removed,
                        senders_.RemoveLateRows(datagram.header, update));
    datagram.late_rows += removed;
    return absl::OkStatus();
  };
  AG_ASSIGN_OR_RETURN(const std::span<const Operation> operations,
                      group.Add(datagram.message, remove_late_rows));
  senders_.RecordRows(datagram.header, operations);
  datagram.outcome.events = CountEvents(operations);
  return absl::OkStatus();
}

size_t DatagramIngest::Commit(std::span<Accepted> accepted) {
  bool writes = false;
  size_t done = 0;
  const absl::Status committed = Group::Commit(store_, [&](Group& group) {
    for (done = 0; done < accepted.size(); ++done) {
      absl::Status& status = accepted[done].outcome.status;
      status = AddTo(group, accepted[done]);
      if (!status.ok() && group.ShouldRetry(status)) break;
    }
    // If every datagram was bad, nothing is written and no epoch begins.
    writes = !group.empty();
    if (writes) group.cursors() = senders_.CursorMoves();
  });
  if (writes && committed.ok()) senders_.MarkCursorsStored();
  if (!committed.ok()) done = accepted.size();
  const absl::Time now = absl::Now();
  for (const auto& [header, message, metrics, outcome, late_rows] :
       accepted.first(done)) {
    if (!outcome.status.ok()) {
      Drop(*metrics, DropCauseOf(outcome.status), outcome.status.message());
    } else if (!committed.ok()) {
      Drop(*metrics, DropCause::kStoreFailed, committed.message());
    } else {
      metrics->lag().Decrement();
      metrics->late_rows().Increment(static_cast<double>(late_rows));
      metrics->CountApplied(outcome, now);
    }
  }
  return done;
}

void DatagramIngest::Drop(IngestMetrics& metrics, DropCause cause,
                          std::string_view reason) {
  metrics.lag().Decrement();
  metrics.CountDropped(cause);
  if (reason.empty() || !warnings_.Allows()) return;
  spdlog::warn("{}: dropped a datagram (one a second is logged): {}",
               metrics.source(), reason);
}

}  // namespace aethergraph
