#include "server/ingest/kafka_topic.h"

#include <ranges>
#include <span>
#include <utility>

#include "absl/memory/memory.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

constexpr int kTimeoutMilliseconds = 2000;

// Has `send` make a request of librdkafka's admin API with the options and the
// queue that it is given, and waits for the result.
absl::StatusOr<KafkaOwner<rd_kafka_event_t>> Ask(rd_kafka_t* client,
                                                 const std::stop_token& stop,
                                                 const auto& send) {
  const auto options =
      Own(rd_kafka_AdminOptions_new(client, RD_KAFKA_ADMIN_OP_ANY),
          rd_kafka_AdminOptions_destroy);
  rd_kafka_AdminOptions_set_request_timeout(options.get(), kTimeoutMilliseconds,
                                            nullptr, 0);
  const auto queue = Own(rd_kafka_queue_new(client), rd_kafka_queue_destroy);
  const std::stop_callback wake(stop,
                                [&] { rd_kafka_queue_yield(queue.get()); });
  send(options.get(), queue.get());
  auto result = Own(rd_kafka_queue_poll(queue.get(), 2 * kTimeoutMilliseconds),
                    rd_kafka_event_destroy);
  if (result == nullptr) return KafkaError(RD_KAFKA_RESP_ERR__TIMED_OUT);
  AG_RETURN_IF_ERROR(KafkaError(rd_kafka_event_error(result.get())));
  return result;
}

absl::Status FirstError(const rd_kafka_topic_partition_list_t& list) {
  for (const auto& entry : std::span(list.elems, list.cnt)) {
    AG_RETURN_IF_ERROR(
        At(absl::StrCat("partition ", entry.partition), KafkaError(entry.err)));
  }
  return absl::OkStatus();
}

// The ends of the result are still to be looked up.
TopicState StateOf(const rd_kafka_TopicDescription_t* topic) {
  TopicState state;
  if (const rd_kafka_Uuid_t* id = rd_kafka_TopicDescription_topic_id(topic)) {
    state.id = rd_kafka_Uuid_most_significant_bits(id) ^
               rd_kafka_Uuid_least_significant_bits(id);
  }
  const rd_kafka_TopicPartitionInfo_t** const partitions =
      rd_kafka_TopicDescription_partitions(topic, &state.partitions);
  for (const auto* partition : std::span(partitions, state.partitions)) {
    const int number = rd_kafka_TopicPartitionInfo_partition(partition);
    const rd_kafka_Node_t* const leader =
        rd_kafka_TopicPartitionInfo_leader(partition);
    if (leader != nullptr && rd_kafka_Node_id(leader) >= 0 &&
        static_cast<size_t>(number) < state.partitions) {
      state.ends[number] = RD_KAFKA_OFFSET_END;
    }
  }
  return state;
}

}  // namespace

absl::StatusOr<std::unique_ptr<KafkaTopic>> KafkaTopic::Open(
    const KafkaSettings& settings) {
  KafkaSettings::Values values = settings.values;
  values.erase("group.id");
  // The ends then include open transactions, which so count as lag.
  AG_ASSIGN_OR_RETURN(
      KafkaOwner<rd_kafka_t> client,
      NewKafkaClient(values, {{"isolation.level", "read_uncommitted"}}));
  auto topic =
      absl::WrapUnique(new KafkaTopic(settings.topic, std::move(client)));
  if (topic->topic_ == nullptr) return KafkaError(rd_kafka_last_error());
  return topic;
}

KafkaTopic::KafkaTopic(std::string name, KafkaOwner<rd_kafka_t> client)
    : name_(std::move(name)),
      client_(std::move(client)),
      topic_(rd_kafka_topic_new(client_.get(), name_.c_str(), nullptr),
             rd_kafka_topic_destroy) {}

absl::StatusOr<int32_t> KafkaTopic::Refresh() const {
  rd_kafka_poll(client_.get(), 0);  // This logs the errors of connections.
  const rd_kafka_metadata_t* found = nullptr;
  // A shutdown cannot interrupt this, so it waits less than the others.
  AG_RETURN_IF_ERROR(KafkaError(rd_kafka_metadata(
      client_.get(), 0, topic_.get(), &found, kTimeoutMilliseconds / 2)));
  const auto metadata = Own(found, rd_kafka_metadata_destroy);
  // A broker has no id while it is known only from the bootstrap list.
  if (metadata->orig_broker_id >= 0) return metadata->orig_broker_id;
  if (metadata->broker_cnt > 0) return metadata->brokers->id;
  return KafkaError(RD_KAFKA_RESP_ERR_BROKER_NOT_AVAILABLE);
}

absl::StatusOr<TopicState> KafkaTopic::Describe(
    const std::stop_token& stop) const {
  AG_ASSIGN_OR_RETURN(const int32_t broker, Refresh());
  // Only the admin API gives a topic's id.
  const char* name = name_.c_str();
  const auto names = Own(rd_kafka_TopicCollection_of_topic_names(&name, 1),
                         rd_kafka_TopicCollection_destroy);
  const auto send = [&](auto* options, auto* queue) {
    // By default it asks the controller, which not every cluster names.
    rd_kafka_AdminOptions_set_broker(options, broker, nullptr, 0);
    rd_kafka_DescribeTopics(client_.get(), names.get(), options, queue);
  };
  AG_ASSIGN_OR_RETURN(const auto result, Ask(client_.get(), stop, send));
  size_t count = 0;
  const rd_kafka_TopicDescription_t** const topics =
      rd_kafka_DescribeTopics_result_topics(result.get(), &count);
  if (count == 0) return KafkaError(RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC);
  AG_RETURN_IF_ERROR(KafkaError(rd_kafka_TopicDescription_error(*topics)));
  TopicState state = StateOf(*topics);
  if (state.ends.empty()) {
    return KafkaError(RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE);
  }
  AG_ASSIGN_OR_RETURN(state.ends, LookUp(state.ends));
  return state;
}

absl::StatusOr<KafkaOffsets> KafkaTopic::Starts(const TopicState& state) const {
  KafkaOffsets times = state.ends;
  for (int64_t& time : times | std::views::values) {
    time = RD_KAFKA_OFFSET_BEGINNING;
  }
  return LookUp(std::move(times));
}

absl::StatusOr<int64_t> KafkaTopic::FirstAfter(int32_t partition,
                                               int64_t milliseconds) const {
  if (milliseconds == INT64_MAX) return -1;
  AG_ASSIGN_OR_RETURN(const KafkaOffsets found,
                      LookUp({{partition, milliseconds + 1}}));
  return found.at(partition);
}

absl::StatusOr<KafkaOffsets> KafkaTopic::LookUp(KafkaOffsets times) const {
  const auto list = NewPartitionList(name_, times);
  AG_RETURN_IF_ERROR(KafkaError(rd_kafka_offsets_for_times(
      client_.get(), list.get(), kTimeoutMilliseconds)));
  AG_RETURN_IF_ERROR(FirstError(*list));
  for (const auto& entry : std::span(list->elems, list->cnt)) {
    const int64_t time = std::exchange(times[entry.partition], entry.offset);
    if (time < 0 && entry.offset < 0) {
      return KafkaError(RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE);
    }
  }
  return times;
}

absl::Status KafkaTopic::Commit(const std::string& group,
                                const KafkaOffsets& offsets,
                                const std::stop_token& stop) const {
  const auto request =
      Own(rd_kafka_AlterConsumerGroupOffsets_new(
              group.c_str(), NewPartitionList(name_, offsets).get()),
          rd_kafka_AlterConsumerGroupOffsets_destroy);
  const auto send = [&](auto* options, auto* queue) {
    rd_kafka_AlterConsumerGroupOffsets_t* only = request.get();
    rd_kafka_AlterConsumerGroupOffsets(client_.get(), &only, 1, options, queue);
  };
  AG_ASSIGN_OR_RETURN(const auto result, Ask(client_.get(), stop, send));
  size_t count = 0;
  const rd_kafka_group_result_t** const groups =
      rd_kafka_AlterConsumerGroupOffsets_result_groups(result.get(), &count);
  for (const rd_kafka_group_result_t* one : std::span(groups, count)) {
    AG_RETURN_IF_ERROR(KafkaError(rd_kafka_group_result_error(one)));
    if (const auto* partitions = rd_kafka_group_result_partitions(one)) {
      AG_RETURN_IF_ERROR(FirstError(*partitions));
    }
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
