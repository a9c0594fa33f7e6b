#include "server/ingest/kafka_ingest.h"

#include <algorithm>
#include <iterator>
#include <new>
#include <ranges>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "engine/base/sleep.h"
#include "engine/base/status.h"
#include "proto/parsing.h"
#include "proto/wire_writes.h"
#include "server/ingest/json_events.h"
#include "spdlog/spdlog.h"
#include "telemetry/traced_write.h"

namespace aethergraph {
namespace {

using std::chrono::milliseconds;

constexpr size_t kMaxMessageBytes = size_t{16} << 20;

// Returns false if `bytes` are malformed. Throws std::bad_alloc if memory runs
// low, because that must stop the stream rather than skip the message.
bool ParseRequest(std::string_view bytes, v1::WriteRequest& request) {
  const grpc::Slice slice(bytes.data(), bytes.size(),
                          grpc::Slice::STATIC_SLICE);
  grpc::ByteBuffer buffer(&slice, 1);
  const grpc::Status status = wire::Parse(buffer, request);
  if (status.error_code() == grpc::StatusCode::RESOURCE_EXHAUSTED) {
    throw std::bad_alloc();
  }
  return status.ok();
}

absl::StatusOr<Message> DecodeBatch(std::string_view bytes) {
  v1::WriteRequest request;
  if (!ParseRequest(bytes, request) ||
      !v1::WriteRequest::GetReflection()->GetUnknownFields(request).empty()) {
    return Corrupt("it is neither a JSON object nor a WriteRequest");
  }
  AG_ASSIGN_OR_RETURN(WriteBatch batch, wire::Decode(request));
  return std::move(batch.operations);
}

DropCause DropCauseOfUndecoded(const absl::Status& status) {
  return absl::IsResourceExhausted(status) ? DropCause::kOversized
                                           : DropCause::kMalformed;
}

}  // namespace

absl::StatusOr<Message> DecodeKafkaMessage(std::string_view bytes,
                                           EventIds by_default) {
  if (bytes.size() > kMaxMessageBytes) {
    return OverLimit("it has ", bytes.size(), " bytes; the limit is ",
                     kMaxMessageBytes);
  }
  if (absl::StripAsciiWhitespace(bytes).empty()) return Message();
  if (!LooksLikeJson(bytes)) return DecodeBatch(bytes);
  absl::StatusOr<Message> events = ParseJsonEvents(bytes, by_default);
  if (!absl::IsDataLoss(events.status())) return events;
  // A WriteRequest can look like JSON: its first byte is a newline, and the
  // length that follows may be the code of a brace.
  absl::StatusOr<Message> batch = DecodeBatch(bytes);
  return batch.ok() ? std::move(batch) : std::move(events);
}

absl::StatusOr<std::unique_ptr<KafkaIngest>> KafkaIngest::Start(
    Store& store, IngestMetrics& metrics, Options options) {
  auto ingest =
      absl::WrapUnique(new KafkaIngest(store, metrics, std::move(options)));
  KafkaIngest& self = *ingest;
  AG_ASSIGN_OR_RETURN(self.consumer_,
                      KafkaConsumer::Create(self.options_.settings, self));
  self.discoverer_ = std::jthread([&self](const std::stop_token& stop) {
    self.DiscoverUntilStopped(stop);
  });
  self.committer_ = std::jthread([&self](const std::stop_token& stop) {
    const absl::Status status = self.CommitUntilStopped(stop);
    if (!status.ok()) self.options_.on_fatal(At("kafka", status));
  });
  return ingest;
}

KafkaIngest::KafkaIngest(Store& store, IngestMetrics& metrics, Options options)
    : store_(store),
      metrics_(metrics),
      options_(std::move(options)),
      cursor_prefix_(absl::StrCat("kafka/", options_.settings.topic, "/")) {}

KafkaIngest::Offsets KafkaIngest::StoredOffsets() const {
  const PinnedSnapshot snapshot = store_.Pin();
  Offsets offsets;
  for (const auto& [name, offset] :
       std::ranges::subrange(snapshot->cursors().lower_bound(cursor_prefix_),
                             snapshot->cursors().end())) {
    std::string_view rest = name;
    int32_t partition = 0;
    if (!absl::ConsumePrefix(&rest, cursor_prefix_) ||
        !absl::SimpleAtoi(rest, &partition)) {
      break;
    }
    offsets[partition] = static_cast<int64_t>(offset);
  }
  return offsets;
}

absl::Status KafkaIngest::StoreOffsets(const Offsets& offsets) {
  return TracedWrite(store_, {.cursors = CursorMovesTo(offsets)}).status();
}

std::vector<CursorMove> KafkaIngest::CursorMovesTo(
    const Offsets& offsets) const {
  std::vector<Offsets::value_type> changed;
  std::ranges::set_difference(offsets, StoredOffsets(),
                              std::back_inserter(changed));
  std::vector<CursorMove> moves;
  moves.reserve(changed.size());
  for (const auto& [partition, offset] : changed) {
    moves.push_back({absl::StrCat(cursor_prefix_, partition), offset});
  }
  return moves;
}

void KafkaIngest::UpdateLagGauge() {
  metrics_.lag().Set(static_cast<double>(consumer_->Lag() + uncommitted_));
}

std::string KafkaIngest::DescribeMessage(const PolledMessage& polled) const {
  return absl::StrCat("the message at offset ", polled.offset, " of partition ",
                      polled.partition, " of ", options_.settings.topic);
}

void KafkaIngest::DiscoverUntilStopped(const std::stop_token& stop) {
  absl::Status last;
  do {
    absl::Status status = consumer_->AssignNewPartitions();
    if (!status.ok() && status != last) {
      spdlog::warn("kafka: waiting for topic {}: {}", options_.settings.topic,
                   status.message());
    }
    last = std::move(status);
    UpdateLagGauge();  // This keeps it fresh while a commit is stuck.
  } while (SleepUnlessStopped(milliseconds(last.ok() ? 5000 : 500), stop));
}

absl::Status KafkaIngest::CommitUntilStopped(const std::stop_token& stop) try {
  std::vector<PolledMessage> polled;
  // An error is returned only once the messages before it are committed.
  absl::Status poll_status;
  while (!stop.stop_requested()) {
    if (polled.empty()) {
      AG_RETURN_IF_ERROR(poll_status);
      poll_status = PollMessages(polled);
    }
    uncommitted_ = polled.size();
    UpdateLagGauge();
    if (polled.empty() && CursorMovesTo(consumer_->Positions()).empty()) {
      continue;
    }
    FillResult filled;
    if (const absl::Status committed = Group::Commit(
            store_, [&](Group& group) { filled = FillGroup(group, polled); });
        !committed.ok()) {
      // The daemon still serves reads. A restart resumes at the stored offsets.
      spdlog::error("kafka: reading has stopped: {}", committed.message());
      break;
    }
    uncommitted_ -= filled.done;
    UpdateLagGauge();
    const auto done = std::span(polled).first(filled.done);
    const absl::Time now = absl::Now();
    for (const PolledMessage& message : done) CountMessage(message, now);
    polled.erase(polled.begin(), polled.begin() + std::ssize(done));
    if (filled.at_bad_message) {
      return At(DescribeMessage(polled.front()), polled.front().outcome.status);
    }
  }
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  spdlog::error("kafka: reading has stopped: out of memory");
  return absl::OkStatus();
}

absl::Status KafkaIngest::PollMessages(std::vector<PolledMessage>& polled) {
  for (size_t bytes = 0; bytes < kGroupBytes;) {
    AG_ASSIGN_OR_RETURN(const KafkaConsumer::Record record,
                        consumer_->Poll(milliseconds(bytes == 0 ? 100 : 0)));
    if (record == nullptr) break;
    bytes += std::max(record->len, kLeastMessageBytes);
    polled.push_back(
        {record->partition, record->offset,
         DecodeKafkaMessage(
             {static_cast<const char*>(record->payload), record->len},
             options_.event_ids),
         MessageOutcome{absl::FromUnixMillis(
             rd_kafka_message_timestamp(record.get(), nullptr))}});
  }
  return absl::OkStatus();
}

KafkaIngest::FillResult KafkaIngest::FillGroup(
    Group& group, std::vector<PolledMessage>& polled) const {
  Offsets next;
  FillResult filled;
  for (auto& [partition, offset, message, outcome] : polled) {
    const absl::StatusOr<std::span<const Operation>> operations =
        message.ok() ? group.Add(*message) : message.status();
    outcome.status = operations.status();
    if (operations.ok()) {
      outcome.events = CountEvents(*operations);
    } else if (message.ok() && group.ShouldRetry(outcome.status)) {
      // The next group may accept this message, so it is tried again there.
      // Replicas then agree, however each of them groups the messages.
      break;
    } else if (options_.stop_at_bad_message) {
      filled.at_bad_message = true;
      break;
    }
    next[partition] = offset + 1;
    ++filled.done;
  }
  if (filled.done == polled.size()) {
    Offsets positions = consumer_->Positions();
    positions.merge(next);
    next = std::move(positions);
  }
  group.cursors() = CursorMovesTo(next);
  return filled;
}

void KafkaIngest::CountMessage(const PolledMessage& polled, absl::Time now) {
  prometheus::Counter*& received = received_[polled.partition];
  if (received == nullptr) {
    received = &metrics_.ReceivedCounter(absl::StrCat(polled.partition));
  }
  received->Increment();
  const absl::Status& status = polled.outcome.status;
  if (status.ok()) return metrics_.CountApplied(polled.outcome, now);
  metrics_.CountDropped(polled.message.ok() ? DropCauseOf(status)
                                            : DropCauseOfUndecoded(status));
  if (!warnings_.Allows()) {
    ++unlogged_;
    return;
  }
  const uint64_t others = std::exchange(unlogged_, 0);
  spdlog::warn(
      "kafka: skipped {}: {}{}", DescribeMessage(polled), status.message(),
      others > 0 ? absl::StrCat("; ", others,
                                " before it were skipped, and not logged")
                 : "");
}

}  // namespace aethergraph
