// Decides where to go on reading a topic, by comparing what the graph has read
// with what the brokers now have.
//
// Messages that the graph needs may have expired, a partition may have lost its
// end, and the topic may have been recreated. Each of those is DATA_LOSS,
// unless the user has chosen KafkaReset::kEarliest. Reading then goes on, with
// a warning, from the oldest message that the graph cannot have applied.

#ifndef AETHERGRAPH_SERVER_INGEST_KAFKA_RESUME_H_
#define AETHERGRAPH_SERVER_INGEST_KAFKA_RESUME_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/ingest/kafka_progress.h"
#include "server/ingest/kafka_topic.h"

namespace aethergraph {

struct ResumePlan {
  // This must be stored before anything is read. It has an offset even for an
  // empty partition, so that what expires from that unread is noticed.
  TopicProgress progress;
  // Where to fetch each partition that has a leader. If its last applied
  // message is still there, that is fetched again, to see that it is the same.
  KafkaOffsets first;
  std::vector<std::string> warnings;
};

// `rewritten` has the partitions whose last applied message was found replaced.
absl::StatusOr<ResumePlan> PlanResume(const KafkaTopic& topic,
                                      const TopicState& state,
                                      const TopicProgress& stored,
                                      const std::set<int32_t>& rewritten,
                                      KafkaReset reset);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_KAFKA_RESUME_H_
