#include <cstring>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "client/transport/reply_assembler.h"
#include "engine/sampling/reader.h"
#include "proto/versions.h"
#include "proto/wire.h"
#include "proto/wire_queries.h"
#include "rdma/remote_table.h"
#include "server/ingest/group.h"
#include "server/ingest/kafka_message.h"
#include "server/pieces.h"
#include "tests/fuzz/parsers.h"
#include "tests/support/testing.h"
#include "xdp/datagram.h"

namespace aethergraph {
namespace {

std::shared_ptr<Store> LiveFixture() {
  return Must(Store::InMemory(Fixture().stored));
}

// What a stream admits, the store must take.
void Ingest(absl::FunctionRef<void(Group&)> fill) {
  const std::shared_ptr<Store> store = LiveFixture();
  CHECK_OK(Group::Commit(*store, fill));
  Exercise(*store->Pin());
}

// The fixture, with changes that no checkpoint has merged.
const Store& ChangedFixture() {
  static const absl::NoDestructor store(
      Must(Store::Load(FixturePath().parent_path() / "logged")));
  return **store;
}

void AskOf(const Store& store, std::string_view bytes) {
  v1::ReadRequest request;
  if (!request.ParseFromString(bytes)) return;
  wire::CheckFieldsAreKnown(request).IgnoreError();
  const auto message = wire::QueryIn(request);
  if (!message.ok()) return;
  SamplingOptions options;
  const absl::StatusOr<Query> query = wire::DecodeQuery(**message, options);
  if (!query.ok()) return;
  CHECK_OK(AwaitIndexes(*store.Pin(), *query, NeverCancelled));
  Ask(*store.Pin(), *query);
}

// Stands for a call of WriteInPieces.
class PieceReader final : public grpc::ServerReaderInterface<v1::WritePiece> {
 public:
  explicit PieceReader(std::string_view bytes) : pieces_(PartsOf(bytes)) {}

  void SendInitialMetadata() override {}
  bool NextMessageSize(uint32_t*) override { return false; }
  bool Read(v1::WritePiece* piece) override {
    if (next_ == pieces_.size()) return false;
    return piece->ParseFromString(pieces_[next_++]);
  }

 private:
  const std::vector<std::string_view> pieces_;
  size_t next_ = 0;
};

// A write may be refused, but must leave the store taking others.
void WriteAs(std::string_view bytes) {
  const std::shared_ptr<Store> store = LiveFixture();
  PieceReader pieces(bytes);
  const absl::StatusOr<WriteBatch> batch = ReadPieces(pieces, *store);
  if (!batch.ok()) return;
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
  if (!datagram) return;
  Ingest([&](Group& group) { group.Add(datagram->runs).IgnoreError(); });
}

void FuzzKafkaMessages(std::string_view bytes) {
  const EventIds ids =
      TakeChoice(bytes) & 1 ? EventIds::kExternal : EventIds::kOwn;
  const auto decoded = DecodeKafkaMessages(PartsOf(bytes), ids);
  if (!decoded.front().message.ok()) return;
  Ingest([&](Group& group) {
    for (const auto& [message, count] : decoded) {
      if (!message.ok()) continue;
      const auto added =
          count == 1
              ? group.Add(*message)
              : group.AddJoined(std::get<std::vector<Events>>(*message)[0]);
      if (!added.ok() && group.ShouldRetry(added.status())) return;
    }
  });
}

void FuzzRequest(std::string_view bytes) {
  static const absl::NoDestructor<Store> unchanged(Fixture().stored);
  switch (TakeChoice(bytes) % 3) {
    case 0:
      return WriteAs(bytes);
    case 1:
      return AskOf(*unchanged, bytes);
    default:
      return AskOf(ChangedFixture(), bytes);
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
