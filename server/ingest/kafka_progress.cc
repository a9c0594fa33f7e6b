#include "server/ingest/kafka_progress.h"

#include <algorithm>
#include <ranges>
#include <string>

#include "absl/crc/crc32c.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace aethergraph {
namespace {

// A cursor's name is one of these, the topic and, for all but the id, a slash
// and the partition. docs/formats.md lists them.
constexpr std::string_view kId = "kafka-id/";
constexpr std::string_view kNext = "kafka/";
constexpr std::string_view kLast = "kafka-last/";
constexpr std::string_view kChecksum = "kafka-checksum/";
constexpr std::string_view kTime = "kafka-time/";

}  // namespace

int64_t ChecksumOf(const KafkaRecord& record) {
  return static_cast<uint32_t>(
      absl::ExtendCrc32c(absl::ComputeCrc32c(absl::StrCat(
                             record.offset(), " ", record.timestamp(), " ")),
                         record.value()));
}

TopicProgress TopicProgress::Load(const Cursors& cursors,
                                  std::string_view topic) {
  const auto find = [&](const auto&... parts) -> std::optional<int64_t> {
    const auto cursor = cursors.find(absl::StrCat(parts...));
    if (cursor == cursors.end()) return std::nullopt;
    return static_cast<int64_t>(cursor->second);
  };
  TopicProgress progress;
  progress.topic_id = find(kId, topic);
  const std::string prefix = absl::StrCat(kNext, topic, "/");
  for (const auto& [name, next] :
       std::ranges::subrange(cursors.lower_bound(prefix), cursors.end())) {
    std::string_view rest = name;
    int32_t partition = 0;
    if (!absl::ConsumePrefix(&rest, prefix) ||
        !absl::SimpleAtoi(rest, &partition)) {
      break;
    }
    progress.partitions[partition] = {
        .next = static_cast<int64_t>(next),
        .last = find(kLast, topic, "/", rest),
        .checksum = find(kChecksum, topic, "/", rest).value_or(0),
        .newest_time = find(kTime, topic, "/", rest).value_or(0)};
  }
  return progress;
}

std::vector<CursorMove> TopicProgress::MovesFrom(const TopicProgress& stored,
                                                 std::string_view topic) const {
  std::vector<CursorMove> moves;
  if (topic_id != stored.topic_id) {
    moves.push_back({absl::StrCat(kId, topic), topic_id});
  }
  const auto move = [&](std::string_view kind, int32_t partition,
                        std::optional<uint64_t> position) {
    moves.push_back({absl::StrCat(kind, topic, "/", partition), position});
  };
  for (const auto& [partition, now] : partitions) {
    const auto before = stored.partitions.find(partition);
    if (before != stored.partitions.end() && before->second == now) continue;
    move(kNext, partition, now.next);
    move(kLast, partition, now.last);
    move(kChecksum, partition, now.checksum);
    move(kTime, partition, now.newest_time);
  }
  for (const int32_t partition : stored.partitions | std::views::keys) {
    if (partitions.contains(partition)) continue;
    for (const std::string_view kind : {kNext, kLast, kChecksum, kTime}) {
      move(kind, partition, std::nullopt);
    }
  }
  return moves;
}

void TopicProgress::Advance(std::span<const KafkaRecord> records) {
  const auto together = [](const KafkaRecord& a, const KafkaRecord& b) {
    return a.partition() == b.partition();
  };
  for (const auto part : records | std::views::chunk_by(together)) {
    PartitionProgress& progress = partitions[part.back().partition()];
    progress.next = part.back().offset() + 1;
    progress.last = part.back().offset();
    progress.checksum = ChecksumOf(part.back());
    for (const KafkaRecord& record : part) {
      progress.newest_time = std::max(progress.newest_time, record.timestamp());
    }
  }
}

void TopicProgress::Advance(const KafkaOffsets& offsets) {
  for (const auto& [partition, offset] : offsets) {
    int64_t& next = partitions[partition].next;
    next = std::max(next, offset);
  }
}

KafkaOffsets TopicProgress::NextOffsets() const {
  KafkaOffsets offsets;
  for (const auto& [partition, progress] : partitions) {
    offsets[partition] = progress.next;
  }
  return offsets;
}

}  // namespace aethergraph
