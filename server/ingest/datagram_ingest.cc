#include "server/ingest/datagram_ingest.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "engine/base/status.h"
#include "engine/os/process.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

// A sender's large datagrams come by one queue and its small ones by another.
// One that is ahead of its turn waits this long for those before it.
constexpr std::chrono::milliseconds kHold{20};

static_assert(std::to_underlying(Defect::kMalformed) ==
              std::to_underlying(Cause::kMalformed));

}  // namespace

DatagramIngest::DatagramIngest(Store& store, DatagramKey key,
                               std::vector<Queue> queues)
    : store_(store),
      key_(std::move(key)),
      queues_(std::move(queues)),
      senders_(store.Pin()->cursors()),
      fronts_(queues_.size()),
      committer_([this](const std::stop_token& stop) { Run(stop); }) {
  for (const Queue& queue : queues_) {
    prometheus::Counter& received = queue.meter->Received(queue.name);
    pollers_.emplace_back(
        [this, &queue, &received](const std::stop_token& stop) {
          Poll(queue, received, stop);
        });
  }
}

DatagramIngest::~DatagramIngest() {
  for (std::jthread& poller : pollers_) poller.request_stop();
  pollers_.clear();
  committer_.request_stop();
  Ring();
}

void DatagramIngest::Ring() {
  bell_.fetch_add(1, std::memory_order_release);
  bell_.notify_one();
}

void DatagramIngest::Poll(const Queue& queue, prometheus::Counter& received,
                          const std::stop_token& stop) {
  if (queue.core) PinThread(*queue.core);
  uint64_t dropped = 0;
  for (Clock::time_point due; !stop.stop_requested();) {
    if (const size_t count = queue.receiver->Poll()) {
      received.Increment(static_cast<double>(count));
      queue.meter->lag().Increment(static_cast<double>(count));
      Ring();
    }
    if (Clock::now() < due) continue;
    due = Clock::now() + std::chrono::milliseconds(Receiver::kWaitMilliseconds);
    const uint64_t earlier = std::exchange(dropped, queue.receiver->Dropped());
    if (dropped > earlier) {
      queue.meter->Drop(Cause::kOverload, dropped - earlier);
    }
  }
}

void DatagramIngest::Run(const std::stop_token& stop) {
  while (true) {
    // Both are read before the rings, so that nothing pushed is left behind.
    const uint32_t rung = bell_.load(std::memory_order_acquire);
    const bool stopping = stop.stop_requested();
    if (std::vector<Accepted> accepted; Gather(accepted)) {
      for (std::span rest = accepted; !rest.empty();) {
        rest = rest.subspan(Commit(rest));
      }
      senders_.Trim();
    } else if (std::ranges::any_of(fronts_, [](const auto& front) {
                 return front.has_value();
               })) {
      std::this_thread::sleep_for(kHold / 100);
    } else if (stopping) {
      return;
    } else {
      bell_.wait(rung, std::memory_order_acquire);
    }
  }
}

// False if there was nothing to take.
bool DatagramIngest::Gather(std::vector<Accepted>& accepted) {
  bool took = false;
  for (size_t bytes = 0; bytes < kGroupBytes; took = true) {
    const size_t decoded = DecodeFronts();
    std::optional<Front> front = TakeDue();
    if (decoded == 0 && !front) break;
    bytes += decoded;
    if (front) Accept(*std::move(front), accepted);
  }
  return took;
}

// Reads a frame of each queue that has no front, and returns their bytes.
size_t DatagramIngest::DecodeFronts() {
  size_t bytes = 0;
  for (size_t i = 0; i < queues_.size(); ++i) {
    SharedMemoryRing<Frame>& ring = queues_[i].receiver->ring();
    if (fronts_[i] || ring.waiting() == 0) continue;
    const auto [payload, arrival] = ring.Front();
    bytes += std::max(payload.size(), kLeastMessageBytes);
    if (auto datagram = DecodeDatagram(payload, key_)) {
      fronts_[i] = {*std::move(datagram), arrival, queues_[i].meter};
    } else {
      Drop(*queues_[i].meter, static_cast<Cause>(datagram.error().defect),
           datagram.error().reason);
    }
    ring.Release();
  }
  return bytes;
}

// The front that has been due longest.
std::optional<DatagramIngest::Front> DatagramIngest::TakeDue() {
  std::optional<Front>* first = nullptr;
  Clock::time_point earliest = Clock::now();
  for (std::optional<Front>& front : fronts_) {
    if (!front || front->arrival > earliest) continue;
    const bool held =
        fronts_.size() > 1 && senders_.WouldSkip(front->datagram.header);
    const Clock::time_point due =
        held ? front->arrival + kHold : front->arrival;
    if (due > earliest) continue;
    earliest = due;
    first = &front;
  }
  return first == nullptr ? std::nullopt : std::exchange(*first, std::nullopt);
}

void DatagramIngest::Accept(Front front, std::vector<Accepted>& accepted) {
  Meter& meter = *front.meter;
  const DatagramHeader& header = front.datagram.header;
  const auto [order, skipped] = senders_.Arrive(header);
  if (order == Senders::Order::kRepeat) return Drop(meter, Cause::kRepeat);
  if (order == Senders::Order::kTooLate) return Drop(meter, Cause::kTooLate);
  if (order == Senders::Order::kLate) {
    meter.reordered().Increment();
    meter.lost().Decrement();
  }
  meter.lost().Increment(static_cast<double>(skipped));
  accepted.push_back(
      {header, std::move(front.datagram.runs), &meter, Outcome{header.time}});
}

absl::Status DatagramIngest::AddTo(Group& group, Accepted& datagram) {
  AG_ASSIGN_OR_RETURN(std::vector<Operation> operations,
                      group.Admit(datagram.message));
  AG_ASSIGN_OR_RETURN(datagram.late_rows,
                      senders_.RemoveLateRows(datagram.header, operations));
  datagram.outcome.events = CountEvents(operations);
  group.Add(std::move(operations));
  return absl::OkStatus();
}

// Returns how many it has dealt with, which is at least one.
size_t DatagramIngest::Commit(std::span<Accepted> accepted) {
  bool writes = false;
  size_t done = 0;
  const absl::Status committed = Group::Commit(store_, [&](Group& group) {
    for (done = 0; done < accepted.size(); ++done) {
      absl::Status& status = accepted[done].outcome.status;
      status = AddTo(group, accepted[done]);
      if (!status.ok() && group.has_deletes()) break;
    }
    // Bad datagrams alone make no epoch.
    writes = !group.empty();
    if (writes) group.cursors() = senders_.Moves();
  });
  if (writes && committed.ok()) senders_.Stored();
  if (!committed.ok()) done = accepted.size();
  const absl::Time now = absl::Now();
  for (const auto& [header, message, meter, outcome, late_rows] :
       accepted.first(done)) {
    if (!outcome.status.ok()) {
      Drop(*meter, CauseOf(outcome.status), outcome.status.message());
    } else if (!committed.ok()) {
      Drop(*meter, Cause::kStoreFailed, committed.message());
    } else {
      meter->lag().Decrement();
      meter->late_rows().Increment(static_cast<double>(late_rows));
      meter->Applied(outcome, now);
    }
  }
  return done;
}

void DatagramIngest::Drop(Meter& meter, Cause cause, std::string_view reason) {
  meter.lag().Decrement();
  meter.Drop(cause);
  if (reason.empty() || Clock::now() < quiet_until_) return;
  quiet_until_ = Clock::now() + std::chrono::seconds(1);
  spdlog::warn("{}: dropped a datagram (one a second is logged): {}",
               meter.source(), reason);
}

}  // namespace aethergraph
