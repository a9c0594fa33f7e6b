#include "server/ingest/datagram_ingest.h"

#include <map>
#include <utility>

#include "absl/time/clock.h"
#include "engine/base/process.h"
#include "engine/base/status.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

using Clock = std::chrono::steady_clock;

// So that a flood of empty datagrams fills a group too.
constexpr size_t kLeastFrameBytes = 64;

}  // namespace

DatagramIngest::DatagramIngest(Store& store, DatagramKey key,
                               std::vector<Queue> queues)
    : store_(store),
      key_(std::move(key)),
      queues_(std::move(queues)),
      senders_(store.Pin()->cursors()),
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
      Ring();
    }
    if (Clock::now() < due) continue;
    due = Clock::now() + std::chrono::milliseconds(Receiver::kWaitMilliseconds);
    const uint64_t earlier = std::exchange(dropped, queue.receiver->Dropped());
    if (dropped > earlier)
      queue.meter->Drop(Cause::kOverload, dropped - earlier);
  }
}

void DatagramIngest::Run(const std::stop_token& stop) {
  while (true) {
    // Both are read before the rings, so that nothing pushed is left behind.
    const uint32_t rung = bell_.load(std::memory_order_acquire);
    const bool stopping = stop.stop_requested();
    ShowLag();
    if (std::vector<Accepted> accepted; Gather(accepted)) {
      Commit(accepted);
    } else if (stopping) {
      return;
    } else {
      bell_.wait(rung, std::memory_order_acquire);
    }
  }
}

// Takes a frame from each queue in turn. False if there was none.
bool DatagramIngest::Gather(std::vector<Accepted>& accepted) {
  size_t bytes = 0;
  for (size_t idle = 0; idle < queues_.size() && bytes < kGroupBytes;) {
    const Queue& queue = queues_[turn_++ % queues_.size()];
    SharedMemoryRing<Frame>& ring = queue.receiver->ring();
    if (ring.waiting() == 0) {
      ++idle;
      continue;
    }
    idle = 0;
    bytes += std::max(ring.Front().size(), kLeastFrameBytes);
    Accept(ring.Front(), *queue.meter, accepted);
    ring.Release();
  }
  return bytes > 0;
}

void DatagramIngest::Accept(Frame frame, Meter& meter,
                            std::vector<Accepted>& accepted) {
  auto datagram = DecodeDatagram(frame, key_);
  if (!datagram) {
    return Refuse(meter, static_cast<Cause>(datagram.error().defect),
                  datagram.error().reason);
  }
  const auto [order, skipped] = senders_.Arrive(datagram->header);
  if (order == Senders::Order::kRepeat) return meter.Drop(Cause::kRepeat);
  if (order == Senders::Order::kTooLate) return meter.Drop(Cause::kTooLate);
  if (order == Senders::Order::kLate) {
    meter.reordered().Increment();
    meter.lost().Decrement();
  }
  meter.lost().Increment(static_cast<double>(skipped));
  accepted.push_back({datagram->header, std::move(datagram->runs), &meter,
                      Outcome{datagram->header.time}});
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

void DatagramIngest::Commit(std::vector<Accepted>& accepted) {
  bool writes = false;
  const absl::Status committed = Group::Commit(store_, [&](Group& group) {
    for (Accepted& datagram : accepted) {
      datagram.outcome.status = AddTo(group, datagram);
    }
    // Bad datagrams alone make no epoch.
    writes = !group.empty();
    if (writes) group.cursors() = senders_.Moves();
  });
  if (writes && committed.ok()) senders_.Stored();
  senders_.Trim();
  const absl::Time now = absl::Now();
  for (const auto& [header, message, meter, outcome, late_rows] : accepted) {
    if (!outcome.status.ok()) {
      Refuse(*meter, CauseOf(outcome.status), outcome.status.message());
    } else if (!committed.ok()) {
      Refuse(*meter, Cause::kStoreFailed, committed.message());
    } else {
      meter->late_rows().Increment(static_cast<double>(late_rows));
      meter->Applied(outcome, now);
    }
  }
}

void DatagramIngest::ShowLag() {
  std::map<Meter*, size_t> waiting;
  for (const Queue& queue : queues_) {
    waiting[queue.meter] += queue.receiver->ring().waiting();
  }
  for (const auto& [meter, count] : waiting) {
    meter->lag().Set(static_cast<double>(count));
  }
}

void DatagramIngest::Refuse(Meter& meter, Cause cause,
                            std::string_view reason) {
  meter.Drop(cause);
  if (Clock::now() < quiet_until_) return;
  quiet_until_ = Clock::now() + std::chrono::seconds(1);
  spdlog::warn("{}: dropped a datagram (one a second is logged): {}",
               meter.source(), reason);
}

}  // namespace aethergraph
