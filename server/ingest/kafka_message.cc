#include "server/ingest/kafka_message.h"

#include <bit>
#include <cerrno>
#include <cstring>
#include <new>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "engine/base/status.h"
#include "proto/parsing.h"
#include "proto/wire_writes.h"
#include "server/ingest/json_events.h"
#include "server/ingest/json_run.h"

namespace aethergraph {
namespace {

constexpr size_t kMaxMessageBytes = size_t{16} << 20;

// A schema registry's serialiser starts a value with a zero byte, and the id of
// its schema as a big-endian u32. Neither JSON nor Protobuf starts with a zero.
constexpr size_t kPrefixBytes = 5;

bool HasRegistryPrefix(std::string_view bytes) {
  return bytes.size() >= kPrefixBytes && bytes.front() == '\0';
}

std::string_view WithoutPrefix(std::string_view bytes) {
  return HasRegistryPrefix(bytes) ? bytes.substr(kPrefixBytes) : bytes;
}

// For Protobuf, the prefix goes on to say which message of the schema follows:
// a count, and that many indexes, all as zigzag varints.
std::string_view WithoutMessageIndexes(std::string_view bytes) {
  if (bytes.empty()) return bytes;
  int left = static_cast<uint8_t>(bytes.front()) / 2;
  for (bytes.remove_prefix(1); left > 0 && !bytes.empty();
       bytes.remove_prefix(1)) {
    if (static_cast<uint8_t>(bytes.front()) < 0x80) --left;
  }
  return bytes;
}

absl::StatusOr<Message> DecodeBatch(std::string_view bytes) {
  const grpc::Slice slice(bytes.data(), bytes.size(),
                          grpc::Slice::STATIC_SLICE);
  grpc::ByteBuffer buffer(&slice, 1);
  v1::WriteRequest request;
  const grpc::Status parsed = wire::Parse(buffer, request);
  if (parsed.error_code() == grpc::StatusCode::RESOURCE_EXHAUSTED) {
    throw std::bad_alloc();
  }
  if (!parsed.ok() ||
      !v1::WriteRequest::GetReflection()->GetUnknownFields(request).empty()) {
    return Corrupt("it is neither a JSON object nor a WriteRequest");
  }
  AG_ASSIGN_OR_RETURN(WriteBatch batch, wire::Decode(request));
  return std::move(batch.operations);
}

absl::StatusOr<Message> DecodeBinary(std::string_view bytes) {
  if (!HasRegistryPrefix(bytes)) return DecodeBatch(bytes);
  absl::StatusOr<Message> batch =
      DecodeBatch(WithoutMessageIndexes(WithoutPrefix(bytes)));
  // A few bytes of Avro can pass for a request that has no operations.
  if (batch.ok() ? !std::get<std::vector<Operation>>(*batch).empty()
                 : !absl::IsDataLoss(batch.status())) {
    return batch;
  }
  uint32_t schema = 0;
  std::memcpy(&schema, bytes.data() + 1, sizeof(schema));
  return Corrupt("it has a schema registry's prefix, for schema ",
                 std::byteswap(schema),
                 ", but neither JSON nor a WriteRequest follows; Avro is not "
                 "read");
}

bool HasField(JsonValue json, std::string_view name) {
  return json.at_key(name).error() == simdjson::SUCCESS;
}

// Parses the JSON after any prefix. By default, Kafka Connect wraps each value
// as {"schema": ..., "payload": VALUE}, and then this returns the value.
absl::StatusOr<JsonValue> ParseFramed(std::string_view bytes,
                                      JsonParser& parser) {
  AG_ASSIGN_OR_RETURN(const JsonValue json, parser.Parse(WithoutPrefix(bytes)));
  const bool wrapped = HasField(json, "payload") && HasField(json, "schema") &&
                       JsonObject(json).size() == 2;
  return wrapped ? json.at_key("payload").value() : json;
}

absl::StatusOr<Message> ReadEvents(JsonValue json, EventIds by_default) {
  absl::StatusOr<Message> events = ReadJsonEvents(json, by_default);
  // Only the user knows what a deleted or changed row means for the graph.
  if (!events.ok() && HasField(json, "op") &&
      (HasField(json, "before") || HasField(json, "after"))) {
    return Corrupt(
        "it is a Debezium change envelope, which is not read; turn it into an "
        "event first, as the ExtractNewRecordState transform does");
  }
  return events;
}

class MessageDecoder {
 public:
  explicit MessageDecoder(EventIds by_default) : by_default_(by_default) {}

  // Decodes the first of the values, with those after it that it can join.
  DecodedMessages DecodeFirst(std::span<const std::string_view> values) {
    std::optional<JsonValue> json;
    DecodedMessages decoded = {Decode(values.front(), json)};
    ThrowIfOutOfMemory(decoded.message.status());
    if (decoded.message.ok() && json && json->is_object() &&
        values.size() > 1) {
      decoded.count +=
          Join(*json, std::get<std::vector<Events>>(*decoded.message).front(),
               values.subspan(1));
    }
    return decoded;
  }

 private:
  // Also sets `json`, if the message is JSON.
  absl::StatusOr<Message> Decode(std::string_view bytes,
                                 std::optional<JsonValue>& json) {
    if (bytes.size() > kMaxMessageBytes) {
      return OverLimit("it has ", bytes.size(), " bytes; the limit is ",
                       kMaxMessageBytes);
    }
    if (absl::StripAsciiWhitespace(bytes).empty()) return Message();
    if (!LooksLikeJson(WithoutPrefix(bytes))) return DecodeBinary(bytes);
    const absl::StatusOr<JsonValue> parsed = ParseFramed(bytes, first_parser_);
    if (parsed.ok()) return ReadEvents(json.emplace(*parsed), by_default_);
    // A WriteRequest can look like JSON: its first byte is a newline, and the
    // length that follows may be the code of a brace.
    absl::StatusOr<Message> batch = DecodeBinary(bytes);
    ThrowIfOutOfMemory(batch.status());
    if (batch.ok()) return batch;
    return parsed.status();
  }

  // Adds the first of the `later` messages to `events`, and returns how many.
  size_t Join(JsonValue first, Events& events,
              std::span<const std::string_view> later) {
    std::optional<JsonRun> run = JsonRun::Start(first, events);
    if (!run) return 0;
    for (const std::string_view bytes : later) {
      if (bytes.size() > kGroupBytes ||
          !WithoutPrefix(bytes).starts_with('{')) {
        break;
      }
      const absl::StatusOr<JsonValue> json = ParseFramed(bytes, later_parser_);
      if (!json.ok() || !run->Append(*json)) break;
    }
    if (run->size() > 1 && !run->Finish(events).ok()) throw std::bad_alloc();
    return run->size() - 1;
  }

  const EventIds by_default_;
  // A run refers to its first message while the later ones are parsed.
  JsonParser first_parser_;
  JsonParser later_parser_;
};

}  // namespace

void ThrowIfOutOfMemory(const absl::Status& status) {
  if (!absl::IsResourceExhausted(status)) return;
  // The same code is also used for whatever is past a limit.
  if (status.message().ends_with(OutOfMemory().message()) ||
      status.message().ends_with(absl::ErrnoToStatus(ENOMEM, "").message())) {
    throw std::bad_alloc();
  }
}

std::deque<DecodedMessages> DecodeKafkaMessages(
    std::span<const std::string_view> values, EventIds by_default, bool join) {
  MessageDecoder decoder(by_default);
  std::deque<DecodedMessages> decoded;
  while (!values.empty()) {
    decoded.push_back(decoder.DecodeFirst(join ? values : values.first(1)));
    values = values.subspan(decoded.back().count);
  }
  return decoded;
}

}  // namespace aethergraph
