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
#include "proto/wire_writes.h"
#include "server/ingest/json_events.h"
#include "spdlog/spdlog.h"
#include "telemetry/traced_write.h"

namespace aethergraph {
namespace {

using std::chrono::milliseconds;

constexpr size_t kMaxMessageBytes = size_t{16} << 20;

absl::StatusOr<Message> DecodeBatch(std::string_view bytes) {
  v1::WriteRequest request;
  if (!request.ParseFromString(bytes) ||
      !v1::WriteRequest::GetReflection()->GetUnknownFields(request).empty()) {
    return Corrupt("it is neither a JSON object nor a WriteRequest");
  }
  AG_ASSIGN_OR_RETURN(WriteBatch batch, wire::Decode(request));
  return std::move(batch.operations);
}

Cause CauseOfUndecoded(const absl::Status& status) {
  return absl::IsResourceExhausted(status) ? Cause::kOversized
                                           : Cause::kMalformed;
}

}  // namespace

absl::StatusOr<Message> DecodeKafkaMessage(std::string_view bytes) {
  if (bytes.size() > kMaxMessageBytes) {
    return OverLimit("it has ", bytes.size(), " bytes; the limit is ",
                     kMaxMessageBytes);
  }
  if (absl::StripAsciiWhitespace(bytes).empty()) return Message();
  if (!LooksLikeJson(bytes)) return DecodeBatch(bytes);
  absl::StatusOr<Message> events = ParseJsonEvents(bytes);
  if (!absl::IsDataLoss(events.status())) return events;
  // A WriteRequest starts with a newline and a length, which may be a brace.
  absl::StatusOr<Message> batch = DecodeBatch(bytes);
  return batch.ok() ? std::move(batch) : std::move(events);
}

absl::StatusOr<std::unique_ptr<KafkaIngest>> KafkaIngest::Start(
    Store& store, Meter& meter, Options options) {
  auto ingest =
      absl::WrapUnique(new KafkaIngest(store, meter, std::move(options)));
  KafkaIngest& self = *ingest;
  AG_ASSIGN_OR_RETURN(self.consumer_,
                      KafkaConsumer::Create(self.options_.settings, self));
  self.discoverer_ = std::jthread(
      [&self](const std::stop_token& stop) { self.Discover(stop); });
  self.committer_ = std::jthread([&self](const std::stop_token& stop) {
    const absl::Status status = self.Run(stop);
    if (!status.ok()) self.options_.on_fatal(At("kafka", status));
  });
  return ingest;
}

KafkaIngest::KafkaIngest(Store& store, Meter& meter, Options options)
    : store_(store),
      meter_(meter),
      options_(std::move(options)),
      cursor_prefix_(absl::StrCat("kafka/", options_.settings.topic, "/")) {}

KafkaIngest::Offsets KafkaIngest::Kept() const {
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

absl::Status KafkaIngest::Keep(const Offsets& offsets) {
  return TracedWrite(store_, {.cursors = MovesTo(offsets)}).status();
}

std::vector<CursorMove> KafkaIngest::MovesTo(const Offsets& offsets) const {
  std::vector<Offsets::value_type> changed;
  std::ranges::set_difference(offsets, Kept(), std::back_inserter(changed));
  std::vector<CursorMove> moves;
  moves.reserve(changed.size());
  for (const auto& [partition, offset] : changed) {
    moves.push_back({absl::StrCat(cursor_prefix_, partition), offset});
  }
  return moves;
}

void KafkaIngest::ShowLag() {
  meter_.lag().Set(static_cast<double>(consumer_->Lag() + in_hand_));
}

std::string KafkaIngest::Place(const Polled& polled) const {
  return absl::StrCat("the message at offset ", polled.offset, " of partition ",
                      polled.partition, " of ", options_.settings.topic);
}

// Apart from the committer, because a broker answers only after any fetch that
// is waiting for messages.
void KafkaIngest::Discover(const std::stop_token& stop) {
  absl::Status last;
  do {
    absl::Status status = consumer_->Discover();
    if (!status.ok() && status != last) {
      spdlog::warn("kafka: waiting for topic {}: {}", options_.settings.topic,
                   status.message());
    }
    last = std::move(status);
    ShowLag();  // Also while the committer is stuck.
  } while (SleepUnlessStopped(milliseconds(last.ok() ? 5000 : 500), stop));
}

absl::Status KafkaIngest::Run(const std::stop_token& stop) try {
  std::vector<Polled> polled;
  absl::Status stream;
  while (!stop.stop_requested()) {
    if (polled.empty()) {
      AG_RETURN_IF_ERROR(stream);
      stream = Gather(polled);
    }
    in_hand_ = polled.size();
    ShowLag();
    Filled filled;
    if (const absl::Status committed = Group::Commit(
            store_, [&](Group& group) { filled = Fill(group, polled); });
        !committed.ok()) {
      // Reads go on, and a restart goes on from the offsets that were stored.
      spdlog::error("kafka: reading has stopped: {}", committed.message());
      break;
    }
    in_hand_ -= filled.done;
    ShowLag();
    const auto done = std::span(polled).first(filled.done);
    const absl::Time now = absl::Now();
    for (const Polled& message : done) Count(message, now);
    polled.erase(polled.begin(), polled.begin() + std::ssize(done));
    if (filled.at_bad_message) {
      return At(Place(polled.front()), polled.front().outcome.status);
    }
  }
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  spdlog::error("kafka: reading has stopped: out of memory");
  return absl::OkStatus();
}

// Waits a little for the first message, and not at all for more.
absl::Status KafkaIngest::Gather(std::vector<Polled>& polled) {
  for (size_t bytes = 0; bytes < kGroupBytes;) {
    AG_ASSIGN_OR_RETURN(const KafkaConsumer::Record record,
                        consumer_->Poll(milliseconds(bytes == 0 ? 100 : 0)));
    if (record == nullptr) break;
    bytes += std::max(record->len, kLeastMessageBytes);
    polled.push_back(
        {record->partition, record->offset,
         DecodeKafkaMessage(
             {static_cast<const char*>(record->payload), record->len}),
         Outcome{absl::FromUnixMillis(
             rd_kafka_message_timestamp(record.get(), nullptr))}});
  }
  return absl::OkStatus();
}

KafkaIngest::Filled KafkaIngest::Fill(Group& group,
                                      std::vector<Polled>& polled) const {
  Offsets next;
  Filled filled;
  for (auto& [partition, offset, message, outcome] : polled) {
    absl::StatusOr<std::vector<Operation>> operations =
        message.ok() ? group.Admit(*message) : message.status();
    outcome.status = operations.status();
    if (operations.ok()) {
      outcome.events = CountEvents(*operations);
      group.Add(*std::move(operations));
    } else if (message.ok() && group.has_deletes()) {
      break;  // Replicas must agree, however each groups the messages.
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
  group.cursors() = MovesTo(next);
  return filled;
}

void KafkaIngest::Count(const Polled& polled, absl::Time now) {
  prometheus::Counter*& received = received_[polled.partition];
  if (received == nullptr) {
    received = &meter_.Received(absl::StrCat(polled.partition));
  }
  received->Increment();
  const absl::Status& status = polled.outcome.status;
  if (status.ok()) return meter_.Applied(polled.outcome, now);
  spdlog::warn("kafka: skipped {}: {}", Place(polled), status.message());
  meter_.Drop(polled.message.ok() ? CauseOf(status) : CauseOfUndecoded(status));
}

}  // namespace aethergraph
