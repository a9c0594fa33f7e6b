#include <cstring>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "client/transport/reply_assembler.h"
#include "proto/versions.h"
#include "proto/wire.h"
#include "proto/wire_queries.h"
#include "proto/wire_writes.h"
#include "rdma/remote_table.h"
#include "server/ingest/group.h"
#include "server/ingest/kafka_message.h"
#include "tests/fuzz/parsers.h"
#include "tests/support/testing.h"
#include "xdp/datagram.h"

namespace aethergraph {
namespace {

std::shared_ptr<Store> LiveFixture() {
  return Must(Store::InMemory(Fixture().stored));
}

// What a stream admits, the store must take.
void Ingest(const Message& message) {
  const std::shared_ptr<Store> store = LiveFixture();
  CHECK_OK(Group::Commit(
      *store, [&](Group& group) { group.Add(message).IgnoreError(); }));
  Exercise(*store->Pin());
}

template <class Request>
void AskAs(std::string_view bytes) {
  static const absl::NoDestructor<Store> store(Fixture().stored);
  Request request;
  if (!request.ParseFromString(bytes)) return;
  wire::CheckFieldsAreKnown(request).IgnoreError();
  SamplingOptions options;
  if (const auto query = wire::DecodeQuery(request, options); query.ok()) {
    Ask(*store->Pin(), *query);
  }
}

// A write may be refused, but must leave the store taking others.
void WriteAs(std::string_view bytes) {
  v1::WriteRequest request;
  if (!request.ParseFromString(bytes)) return;
  const absl::StatusOr<WriteBatch> batch = wire::Decode(request);
  if (!batch.ok()) return;
  const std::shared_ptr<Store> store = LiveFixture();
  if (store->Write(*batch).ok()) Exercise(*store->Pin());
  CHECK_OK(store->Write({}).status());
}

}  // namespace

void FuzzDatagram(std::string_view bytes) {
  std::ignore = DecodeDatagram(std::as_bytes(std::span(bytes)), {});
  constexpr size_t kSizeOffset = 6;
  if (bytes.size() < kSizeOffset + sizeof(uint16_t)) return;
  std::vector<char> sealed(bytes.begin(), bytes.end());
  const auto size =
      static_cast<uint16_t>(bytes.size() + DatagramKey().trailer_bytes());
  std::memcpy(&sealed[kSizeOffset], &size, sizeof(size));
  sealed.append_range(DatagramKey().Trailer(std::as_bytes(std::span(sealed))));
  sealed.shrink_to_fit();
  const auto datagram = DecodeDatagram(std::as_bytes(std::span(sealed)), {});
  if (datagram) Ingest(datagram->runs);
}

void FuzzKafkaMessage(std::string_view bytes) {
  if (const auto message = DecodeKafkaMessage(bytes); message.ok()) {
    Ingest(*message);
  }
}

void FuzzRequest(std::string_view bytes) {
  switch (TakeChoice(bytes)) {
    case 0:
      return WriteAs(bytes);
    case 1:
      return AskAs<v1::GetNeighborsRequest>(bytes);
    case 2:
      return AskAs<v1::GetDegreesRequest>(bytes);
    case 3:
      return AskAs<v1::HasEdgesRequest>(bytes);
    case 4:
      return AskAs<v1::GetFeaturesRequest>(bytes);
    case 5:
      return AskAs<v1::GetExternalIdsRequest>(bytes);
    case 6:
      return AskAs<v1::GetNodesRequest>(bytes);
    default:
      return AskAs<v1::SampleRequest>(bytes);
  }
}

void FuzzReply(std::string_view bytes) {
  static const absl::NoDestructor pool(Must(BlockPool::Create(64 << 20)));
  if (v1::GetSchemaResponse schema; schema.ParseFromString(bytes)) {
    wire::Decode(schema).IgnoreError();
  }
  if (v1::RdmaTable table; table.ParseFromString(bytes)) {
    RemoteTable::From(table).IgnoreError();
  }
  v1::Reply reply;
  if (!reply.ParseFromString(bytes)) return;
  ReplyAssembler assembler(**pool, nullptr);
  if (!assembler.Add(reply).ok()) return;
  reply.clear_header();
  absl::StatusOr<Batch> batch = ReplyAssembler(assembler).Finish();
  if (!batch.ok() && assembler.Add(reply).ok()) {
    batch = std::move(assembler).Finish();
  }
  if (!batch.ok()) return;
  for (const Field& field : batch->fields) Touch(field.array);
}

}  // namespace aethergraph
