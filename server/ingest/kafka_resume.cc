#include "server/ingest/kafka_resume.h"

#include <algorithm>
#include <utility>

#include "engine/base/status.h"

namespace aethergraph {
namespace {

// The offsets that a partition has now are those from `start` up to `end`.
struct Partition {
  int32_t number;
  int64_t start;
  int64_t end;
};

class Planner {
 public:
  Planner(const KafkaTopic& topic, const TopicState& state,
          const TopicProgress& stored, KafkaReset reset)
      : topic_(topic), state_(state), stored_(stored), reset_(reset) {}

  absl::StatusOr<ResumePlan> Plan(const std::set<int32_t>& rewritten) && {
    const bool recreated = stored_.IsAnotherTopic(state_.id);
    if ((recreated || stored_.partitions.empty()) &&
        state_.ends.size() < state_.partitions) {
      return absl::UnavailableError("a partition has no leader");
    }
    if (recreated) {
      AG_RETURN_IF_ERROR(Tolerate(
          absl::StrCat("topic ", topic_.name(),
                       " is not the one that this graph has read: it has been "
                       "recreated, or this is another cluster"),
          "from its first message that is newer than those applied"));
    } else {
      plan_.progress = stored_;
    }
    if (state_.id != 0 || !stored_.topic_id) {
      plan_.progress.topic_id = state_.id;
    }
    AG_ASSIGN_OR_RETURN(const KafkaOffsets starts, topic_.Starts(state_));
    for (const auto& [number, start] : starts) {
      // The end was asked for first, and the start may have passed it since.
      const Partition partition = {number, start,
                                   std::max(start, state_.ends.at(number))};
      AG_ASSIGN_OR_RETURN(
          const PartitionProgress progress,
          ProgressOf(partition, recreated, rewritten.contains(number)));
      plan_.progress.partitions[number] = progress;
      const int64_t last = progress.last.value_or(-1);
      plan_.first[number] = last >= start ? last : progress.next;
    }
    return std::move(plan_);
  }

 private:
  std::string Name(const Partition& partition) const {
    return absl::StrCat("partition ", partition.number, " of ", topic_.name());
  }

  // Returns the problem as an error, or notes it if the user wants to go on.
  absl::Status Tolerate(std::string problem, std::string_view how) {
    if (reset_ != KafkaReset::kEarliest) {
      return Corrupt(problem, ". To go on ", how,
                     ", pass --kafka-option auto.offset.reset=earliest");
    }
    plan_.warnings.push_back(std::move(problem));
    return absl::OkStatus();
  }

  absl::StatusOr<PartitionProgress> ProgressOf(const Partition& partition,
                                               bool recreated, bool rewritten) {
    const auto found = stored_.partitions.find(partition.number);
    if (found == stored_.partitions.end()) {
      // A partition that was added to a known topic is needed from offset 0.
      return stored_.topic_id && !recreated ? SkipExpired(partition, {})
                                            : Begin(partition);
    }
    const PartitionProgress& progress = found->second;
    if (recreated) return SkipApplied(partition, progress);
    // A newly elected leader gives no end until it has caught up (KIP-207), so
    // a clean change of leader is not taken for a loss.
    if (!rewritten && progress.next <= partition.end) {
      return SkipExpired(partition, progress);
    }
    AG_RETURN_IF_ERROR(Tolerate(
        absl::StrCat(Name(partition),
                     " has lost messages that this graph has applied: the "
                     "graph has read up to offset ",
                     progress.next, ", but ",
                     rewritten ? "the last of those has been replaced"
                               : absl::StrCat("it ends at ", partition.end)),
        "with the messages that are newer"));
    return SkipApplied(partition, progress);
  }

  PartitionProgress Begin(const Partition& partition) {
    if (reset_ == KafkaReset::kLatest && stored_.partitions.empty()) {
      return {.next = partition.end};
    }
    if (partition.start > 0) {
      plan_.warnings.push_back(absl::StrCat(
          Name(partition), " starts at offset ", partition.start,
          ": its earlier messages have expired, and this graph lacks them"));
    }
    return {.next = partition.start};
  }

  absl::StatusOr<PartitionProgress> SkipExpired(const Partition& partition,
                                                PartitionProgress progress) {
    if (progress.next >= partition.start) return progress;
    AG_RETURN_IF_ERROR(Tolerate(
        absl::StrCat(Name(partition),
                     ": the topic no longer has the next message that this "
                     "graph needs: offsets ",
                     progress.next, " to ", partition.start - 1,
                     " have expired"),
        "without them"));
    progress.next = partition.start;
    return progress;
  }

  // The offsets no longer mean what they did. A message that is newer than all
  // that were applied is not one of them, and so neither is any after it.
  absl::StatusOr<PartitionProgress> SkipApplied(
      const Partition& partition, const PartitionProgress& progress) {
    int64_t next = std::clamp(progress.next, partition.start, partition.end);
    if (progress.newest_time > 0) {
      AG_ASSIGN_OR_RETURN(
          const int64_t newer,
          topic_.FirstAfter(partition.number, progress.newest_time));
      if (newer >= 0) next = std::min(next, newer);
    }
    plan_.warnings.push_back(
        absl::StrCat(Name(partition), " is read from offset ", next,
                     "; any messages before "
                     "that are passed over, since they may have been applied"));
    return PartitionProgress{.next = next, .newest_time = progress.newest_time};
  }

  const KafkaTopic& topic_;
  const TopicState& state_;
  const TopicProgress& stored_;
  const KafkaReset reset_;
  ResumePlan plan_;
};

}  // namespace

absl::StatusOr<ResumePlan> PlanResume(const KafkaTopic& topic,
                                      const TopicState& state,
                                      const TopicProgress& stored,
                                      const std::set<int32_t>& rewritten,
                                      KafkaReset reset) {
  return Planner(topic, state, stored, reset).Plan(rewritten);
}

}  // namespace aethergraph
