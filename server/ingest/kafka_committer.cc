#include "server/ingest/kafka_committer.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <string_view>
#include <utility>

#include "absl/time/clock.h"
#include "engine/base/status.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

std::vector<std::string_view> ValuesOf(std::span<const KafkaRecord> records) {
  std::vector<std::string_view> values(records.size());
  std::ranges::transform(records, values.begin(), &KafkaRecord::value);
  return values;
}

absl::StatusOr<std::span<const Operation>> AddTo(
    Group& group, const DecodedMessages& decoded) {
  AG_RETURN_IF_ERROR(decoded.message.status());
  if (decoded.count == 1) return group.Add(*decoded.message);
  return group.AddJoined(std::get<std::vector<Events>>(*decoded.message)[0]);
}

}  // namespace

KafkaCommitter::KafkaCommitter(Store& store, IngestMetrics& metrics,
                               Options options)
    : store_(store), metrics_(metrics), options_(std::move(options)) {}

TopicProgress KafkaCommitter::Stored() const {
  return TopicProgress::Load(store_.Pin()->cursors(), options_.topic);
}

absl::Status KafkaCommitter::CommitGroup(
    absl::FunctionRef<void(Group&, TopicProgress&)> fill) {
  TopicProgress progress = progress_;
  bool stale = false;
  const absl::Status status = Group::Commit(store_, [&](Group& group) {
    // In a cluster, a commit that failed may still be applied later.
    stale = Stored() != progress_;
    if (stale) return;
    fill(group, progress);
    group.cursors() = progress.MovesFrom(progress_, options_.topic);
  });
  // Whatever its code, a failure of the store says nothing about the topic.
  if (!status.ok()) return absl::InternalError(status.message());
  if (stale) return absl::AbortedError("the stored offsets have moved");
  progress_ = std::move(progress);
  return absl::OkStatus();
}

absl::Status KafkaCommitter::Commit(const TopicProgress& progress) {
  if (progress == progress_) return absl::OkStatus();
  return CommitGroup([&](Group&, TopicProgress& next) { next = progress; });
}

absl::Status KafkaCommitter::Commit(std::span<const KafkaRecord> records,
                                    const KafkaOffsets& ends) {
  if (records.empty()) {
    TopicProgress progress = progress_;
    progress.Advance(ends);
    return Commit(progress);
  }
  Waiting waiting = {
      records, DecodeKafkaMessages(ValuesOf(records), options_.event_ids)};
  while (!waiting.records.empty()) {
    std::vector<Outcome> outcomes;
    absl::Status bad_message;
    AG_RETURN_IF_ERROR(CommitGroup([&](Group& group, TopicProgress& progress) {
      const std::span<const KafkaRecord> before = waiting.records;
      bad_message = Fill(group, waiting, outcomes);
      progress.Advance(before.first(before.size() - waiting.records.size()));
      if (waiting.records.empty()) progress.Advance(ends);
    }));
    const absl::Time now = absl::Now();
    for (const Outcome& outcome : outcomes) Count(outcome, now);
    AG_RETURN_IF_ERROR(bad_message);
  }
  return absl::OkStatus();
}

absl::Status KafkaCommitter::Fill(Group& group, Waiting& waiting,
                                  std::vector<Outcome>& outcomes) const {
  while (!waiting.decoded.empty()) {
    const DecodedMessages& first = waiting.decoded.front();
    const auto operations = AddTo(group, first);
    const absl::Status& status = operations.status();
    if (!status.ok()) {
      ThrowIfOutOfMemory(status);
      if (first.count > 1) {
        Split(waiting);
        continue;
      }
      // The next group may accept this message, so it is tried again there.
      // Replicas then agree, however each of them groups the messages.
      if (first.message.ok() && group.ShouldRetry(status)) break;
      if (options_.stop_at_bad_message) {
        return Corrupt(Describe(waiting.records.front()), ": ",
                       status.message());
      }
    }
    outcomes.push_back({waiting.records.first(first.count), status,
                        first.message.ok(),
                        status.ok() ? CountEvents(*operations) : 0});
    waiting.records = waiting.records.subspan(first.count);
    waiting.decoded.pop_front();
  }
  return absl::OkStatus();
}

void KafkaCommitter::Split(Waiting& waiting) const {
  const auto joined = waiting.records.first(waiting.decoded.front().count);
  std::deque<DecodedMessages> singles =
      DecodeKafkaMessages(ValuesOf(joined), options_.event_ids, /*join=*/false);
  waiting.decoded.pop_front();
  std::ranges::move(singles | std::views::reverse,
                    std::front_inserter(waiting.decoded));
}

void KafkaCommitter::Count(const Outcome& outcome, absl::Time now) {
  const bool applied =
      outcome.status.ok() && !outcome.records.front().is_tombstone();
  const auto alike = [](const KafkaRecord& a, const KafkaRecord& b) {
    return a.partition() == b.partition() && a.timestamp() == b.timestamp();
  };
  for (const auto part : outcome.records | std::views::chunk_by(alike)) {
    const int32_t partition = part.front().partition();
    prometheus::Counter*& received = received_[partition];
    if (received == nullptr) {
      received = &metrics_.ReceivedCounter(absl::StrCat(partition));
    }
    received->Increment(static_cast<double>(part.size()));
    if (!applied) continue;
    metrics_.CountApplied(
        {.time = absl::FromUnixMillis(part.front().timestamp()),
         .events = outcome.events / outcome.records.size()},
        now, part.size());
  }
  if (!applied) CountSkipped(outcome);
}

void KafkaCommitter::CountSkipped(const Outcome& outcome) {
  const KafkaRecord& record = outcome.records.front();
  if (record.is_tombstone()) {
    metrics_.CountDropped(DropCause::kTombstone);
    if (std::exchange(logged_tombstone_, true)) return;
    spdlog::warn(
        "kafka: skipped {}: it is a tombstone, which deletes nothing from the "
        "graph; later ones are only counted",
        Describe(record));
    return;
  }
  const absl::Status& status = outcome.status;
  const DropCause if_undecoded = absl::IsResourceExhausted(status)
                                     ? DropCause::kOversized
                                     : DropCause::kMalformed;
  metrics_.CountDropped(outcome.decoded ? DropCauseOf(status) : if_undecoded);
  if (!warnings_.Allows()) {
    ++unlogged_;
    return;
  }
  const uint64_t others = std::exchange(unlogged_, 0);
  spdlog::warn("kafka: skipped {}: {}{}", Describe(record), status.message(),
               others > 0
                   ? absl::StrCat("; ", others,
                                  " before it were skipped, and not logged")
                   : "");
}

std::string KafkaCommitter::Describe(const KafkaRecord& record) const {
  return absl::StrCat("the message at offset ", record.offset(),
                      " of partition ", record.partition(), " of ",
                      options_.topic);
}

}  // namespace aethergraph
