// How far a graph has read a topic. All of it is kept in cursors, so it is
// logged with the data, and goes along to copies and followers.

#ifndef AETHERGRAPH_SERVER_INGEST_KAFKA_PROGRESS_H_
#define AETHERGRAPH_SERVER_INGEST_KAFKA_PROGRESS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engine/formats/manifest.h"
#include "engine/store/write_batch.h"
#include "server/ingest/kafka_consumer.h"

namespace aethergraph {

struct PartitionProgress {
  bool operator==(const PartitionProgress&) const = default;

  int64_t next = 0;  // The offset to go on from.
  // The offset and the checksum of the last message that was read. If another
  // message turns up in its place, the partition has been rewritten.
  std::optional<int64_t> last = {};
  int64_t checksum = 0;
  // The latest timestamp of any message that was read, or 0.
  int64_t newest_time = 0;
};

// Covers the record's offset, timestamp and value.
int64_t ChecksumOf(const KafkaRecord& record);

struct TopicProgress {
  bool operator==(const TopicProgress&) const = default;

  static TopicProgress Load(const Cursors& cursors, std::string_view topic);

  // Returns the moves that turn the cursors of `stored` into those of this.
  std::vector<CursorMove> MovesFrom(const TopicProgress& stored,
                                    std::string_view topic) const;

  // Moves past the records, which must be in order within each partition.
  void Advance(std::span<const KafkaRecord> records);
  // Moves each partition to its offset, unless it is further already.
  void Advance(const KafkaOffsets& offsets);

  KafkaOffsets NextOffsets() const;

  // Whether `id` shows a topic to be another than the one that was read.
  bool IsAnotherTopic(uint64_t id) const {
    return topic_id.value_or(0) != 0 && id != 0 && topic_id != id;
  }

  // See TopicState::id. It is unset if the topic is new to the graph, or was
  // last read by a release that stored only offsets.
  std::optional<uint64_t> topic_id;
  std::map<int32_t, PartitionProgress> partitions;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_KAFKA_PROGRESS_H_
