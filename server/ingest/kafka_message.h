// Decodes the values of Kafka's messages: JSON events or a serialised
// WriteRequest, bare or in the framing that Kafka's tools add.

#ifndef AETHERGRAPH_SERVER_INGEST_KAFKA_MESSAGE_H_
#define AETHERGRAPH_SERVER_INGEST_KAFKA_MESSAGE_H_

#include <cstddef>
#include <deque>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/ingest/group.h"

namespace aethergraph {

// Throws std::bad_alloc if that is what `status` reports. A lack of memory may
// pass, so it must not be taken for a fault of the message.
void ThrowIfOutOfMemory(const absl::Status& status);

// Stands for `count` consecutive messages. If they are several, each inserts
// one edge, and `message` holds one Events with all of those, for
// Group::AddJoined.
struct DecodedMessages {
  absl::StatusOr<Message> message;
  size_t count = 1;
};

// Decodes the messages in order, and with `join` joins those that form a
// JsonRun.
// An empty message has no events. Throws std::bad_alloc if memory runs out.
std::deque<DecodedMessages> DecodeKafkaMessages(
    std::span<const std::string_view> values, EventIds by_default,
    bool join = true);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_KAFKA_MESSAGE_H_
