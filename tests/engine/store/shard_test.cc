// A shard has the same rows as the whole graph, however it came by them.

#include <memory>
#include <string>
#include <vector>

#include "engine/features/row_checksum.h"
#include "engine/formats/log_file.h"
#include "engine/formats/shard_column.h"
#include "engine/memory/ragged.h"
#include "engine/sampling/reader.h"
#include "engine/store/carried_changes.h"
#include "engine/store/shard_backup.h"
#include "engine/store/shard_log.h"
#include "engine/store/store.h"
#include "tests/support/frames.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

absl::StatusOr<Batch> Read(const Snapshot& snapshot, const Query& query) {
  const auto pool = Must(BlockPool::Create(1 << 24));
  return Reader().Read(snapshot, query, {*pool, 1 << 24, [] { return false; }});
}

// Describes every row that `shard` should have.
std::string Show(const Snapshot& snapshot, Shard shard) {
  const Schema& schema = snapshot.schema();
  std::string shown = absl::StrCat("epoch ", snapshot.epoch());
  for (uint32_t type = 0; type < schema.node_types.size(); ++type) {
    for (const AttributeInfo& attribute : schema.node_types[type].attributes) {
      const bool sharded = schema.IsSharded({Kind::kNode, type}, attribute);
      Ids ids;
      for (uint32_t id = 0; id < schema.node_types[type].count; ++id) {
        if (!sharded || shard.Owns(id)) ids.push_back(id);
      }
      const RowsQuery query = {{{type, {attribute.name}, ids}}};
      absl::StrAppend(
          &shown, "\n", attribute.name, " ", attribute.RowLabel(), " ",
          absl::BytesToHexString(BytesOf(Must(Read(snapshot, query)))));
    }
  }
  return shown;
}

Ids ChangedSince(const Snapshot& snapshot, uint64_t epoch) {
  return IdsOf(Must(Read(snapshot, ChangedNodesQuery{0, epoch})), kNodes,
               kResult);
}

Array RandomRows(const AttributeInfo& attribute, uint64_t count,
                 Random& random) {
  if (IsRagged(attribute.dtype)) {
    Ids offsets = {0};
    for (const int64_t size : RandomIds(count, 4, random)) {
      offsets.push_back(offsets.back() + size);
    }
    const Ids values = RandomIds(offsets.back(), 1000, random);
    return Must(
        MakeRagged(attribute.dtype, offsets, std::as_bytes(std::span(values))));
  }
  std::vector<uint8_t> bytes(count * attribute.row_bytes());
  for (uint8_t& byte : bytes) byte = random.Below(8);
  return ArrayOf(attribute.dtype, bytes, WithRows(count, attribute.row_shape));
}

AttributeInfo RandomAttribute(std::string name, Random& random) {
  const std::vector<AttributeInfo> kinds = {
      {name, DType::kInt64, {}},
      {name, DType::kInt32, {3}},
      {name, DType::kQ8, {5}},
      {std::move(name), ListOf(DType::kInt64), {0}}};
  return kinds[random.Below(kinds.size())];
}

// Returns a write that the graph takes.
Operation RandomWrite(const Snapshot& snapshot, Random& random) {
  const auto type =
      static_cast<uint32_t>(random.Below(snapshot.schema().node_types.size()));
  const TypeId id = {Kind::kNode, type};
  const TypeInfo& info = snapshot.schema()[id];
  const std::string new_name = absl::StrCat("a", snapshot.epoch());
  if (info.attributes.empty()) {
    return AddAttribute{id, RandomAttribute(new_name, random)};
  }
  const AttributeInfo& attribute =
      info.attributes[random.Below(info.attributes.size())];
  Ids nodes = RandomIds(info.count == 0 ? 0 : 5, info.count, random);
  std::erase_if(nodes, [&](int64_t node) {
    return snapshot.nodes(type).IsDeleted(node);
  });
  switch (random.Below(12)) {
    case 0:
      return AddNodes{type, 1 + random.Below(4)};
    case 1:
      nodes.resize(nodes.size() / 4);
      return DeleteNodes{type, Int64s(nodes)};
    case 2:
    case 3:
      return AddAttribute{id, RandomAttribute(new_name, random)};
    case 4:
      return DropAttribute{id, attribute.name};
    case 5:
      return RenameAttribute{id, attribute.name, new_name};
    case 6:
      return ReplaceAttribute{
          id,
          {attribute.name,
           RandomRows(RandomAttribute("", random),
                      info.count - random.Below(info.count / 4 + 1), random)},
          /*pad=*/true};
    default:
      return UpdateFeatures{
          id,
          Int64s(nodes),
          {attribute.name, RandomRows(attribute, nodes.size(), random)},
          {},
          /*add=*/attribute.dtype == DType::kInt32};
  }
}

class ShardTest : public testing::Test {
 protected:
  static constexpr Shard kShard = {1, 3};

  ShardTest() {
    CHECK_OK(Store({RandomGraph(41, 100, 4)}).Save(whole_path_));
    whole_ = Must(Store::Open(whole_path_));
  }

  void WriteSome(int count) {
    for (int i = 0; i < count; ++i) {
      ASSERT_OK(whole_->Write({{RandomWrite(*whole_->Pin(), random_)}}));
    }
  }

  void OpenShard(Storage storage = Storage::kMmap) {
    shard_.reset();
    shard_ = Must(Store::Open(shard_path_,
                              {.read = {.storage = storage, .shard = kShard}}));
  }

  absl::Status Copy() {
    const auto writer = Must(shard_->writer());
    CHECK_OK(writer->KeepLog(/*identity=*/0));
    return writer->ReplaceWithCopy(
        [&](FileSink sink) {
          return ReadShardBackup(whole_path_, kShard, 100, sink);
        },
        /*disposable=*/true);
  }

  // Gives the shard each frame of the whole graph's log that it lacks.
  void CatchUp() {
    Schema schema = whole_->schema();
    schema.shard = kShard;
    for (const MappedFile& file :
         Must(ReadDataDirectory(whole_path_, {})).logs) {
      const LogContents log = Must(ReadLog(file.bytes));
      for (uint64_t epoch = log.first_epoch; const auto& frame : log.frames) {
        const Buffer own = Must(FrameForShard(frame.payload, schema));
        ASSERT_OK(Must(shard_->writer())
                      ->ApplyFrames(epoch++, {&own, 1}, absl::OkStatus));
      }
    }
  }

  void ExpectSameRows(const Store& store, Shard shard = kShard) {
    EXPECT_EQ(Show(*store.Pin(), shard), Show(*whole_->Pin(), shard));
    for (const auto& [name, epoch] : Must(store.ListTags())) {
      EXPECT_EQ(Show(*Must(store.PinTag(name)), shard),
                Show(*Must(whole_->PinTag(name)), shard));
    }
  }

  const TempDir temp_;
  const Path whole_path_ = temp_ / "whole";
  const Path shard_path_ = temp_ / "shard";
  Random random_{1};
  std::shared_ptr<Store> whole_;
  std::shared_ptr<Store> shard_;
};

TEST(ShardNumbersTest, EachIdHasOneOwnerAndOneRow) {
  const Shard shard = Must(Shard::Parse("1/4"));
  EXPECT_TRUE(shard.Owns(9) && !shard.Owns(8));
  EXPECT_EQ(shard.RowOf(9), 2);
  EXPECT_EQ(shard.IdOf(2), 9);
  EXPECT_THAT((std::vector{shard.RowsFor(1), shard.RowsFor(2), shard.RowsFor(9),
                           shard.RowsFor(10), Shard().RowsFor(10)}),
              ElementsAre(0, 1, 2, 3, 10));
  for (const char* text : {"", "1", "4/4", "0/0", "-1/4", "1/4/4", "0/2000"}) {
    EXPECT_THAT(Shard::Parse(text),
                Fails(StatusCode::kInvalidArgument, "shard"));
  }
}

TEST_F(ShardTest, AFollowerKeepsItsRowsThroughCheckpointsAndRestarts) {
  OpenShard();
  ASSERT_OK(Copy());
  for (int round = 1; round <= 60; ++round) {
    SCOPED_TRACE(round);
    const uint64_t before = whole_->Pin()->epoch();
    if (round == 10) ASSERT_OK(whole_->Write({{AddNodeType{"other"}}}));
    if (round == 20) ASSERT_OK(whole_->Write({{AddNodeType{kNotesType}}}));
    WriteSome(5);
    CatchUp();
    ExpectSameRows(*shard_);
    EXPECT_EQ(ChangedSince(*shard_->Pin(), before),
              ChangedSince(*whole_->Pin(), before));
    if (round % 5 == 0) ASSERT_OK(whole_->Compact());
    if (round % 4 == 0) ASSERT_OK(shard_->Compact());
    if (round % 7 == 0) OpenShard();
    ExpectSameRows(*shard_);
  }
}

TEST_F(ShardTest, ACopyHasItsRowsOfEachTagLogAndCarriedChange) {
  OpenShard();
  for (int round = 1; round <= 6; ++round) {
    SCOPED_TRACE(round);
    if (round == 3) ASSERT_OK(whole_->Write({{AddNodeType{kNotesType}}}));
    WriteSome(15);
    ASSERT_OK(whole_->AddTag(std::to_string(round)));
    if (round % 2 == 0) ASSERT_OK(whole_->Compact());
    ASSERT_OK(Copy());
    EXPECT_EQ(Must(shard_->ListTags()).size(), round);
    ExpectSameRows(*shard_);
  }
  ASSERT_OK(whole_->Write({{AddAttribute{kNodes, {"v", DType::kInt64, {1}}}}}));
  ASSERT_OK(whole_->Write({{AddNodes{0, 3}}}));
  ASSERT_OK(whole_->Compact());
  const auto last = static_cast<int64_t>(whole_->schema()[kNodes].count - 1);
  ASSERT_OK(whole_->Write(
      {{UpdateFeatures{kNodes,
                       Int64s({last, last - 1, last - 2}),
                       {"v", ArrayOf(DType::kInt64, Ids{7, 8, 9}, {3, 1})}}}}));
  whole_->Close();
  ASSERT_TRUE(Must(CarryChanges(
      FileSystem::Real(), whole_path_,
      Must(ReadDataDirectory(whole_path_, {})).next_log, whole_->Pin()->epoch(),
      /*max_bytes=*/1024)));
  ASSERT_OK(Copy());
  OpenShard();
  ExpectSameRows(*shard_);
}

TEST_F(ShardTest, AReaderOfWholeFilesTakesItsRowsInAnyStorage) {
  for (int round = 1; round <= 5; ++round) {
    WriteSome(10);
    if (round % 3 == 0) ASSERT_OK(whole_->AddTag(std::to_string(round)));
    if (round % 2 == 0) ASSERT_OK(whole_->Compact());
    for (const Shard shard : {kShard, Shard{0, 1}, Shard{99, 100}}) {
      // With a cache this small, features stay on disk if io_uring works.
      for (const uint64_t cache_bytes : {uint64_t{1} << 30, uint64_t{1}}) {
        ReadOptions options =
            Must(ReadOptions::Parse("auto", "full", {cache_bytes}));
        options.shard = shard;
        ExpectSameRows(*Must(Store::Load(whole_path_, options)), shard);
        ExpectSameRows(
            *Must(Store::Load(whole_path_, options, std::nullopt,
                              [](const std::string&) { return true; })),
            shard);
      }
    }
  }
}

TEST_F(ShardTest, AResidentSlotHasTheChecksumOfItsNode) {
  shard_ = Must(Store::Load(whole_path_, {.shard = kShard}, std::nullopt,
                            [](const std::string&) { return true; }));
  const auto slot = shard_->Pin()->ResidentTable({kNodes, 0})->Slot(2);
  EXPECT_EQ(slot.back(), RowChecksum(slot[0], /*id=*/7, &slot[1], 2));
}

TEST_F(ShardTest, RowsOfAnotherShardAreAnErrorUnlessTheyAreLeftOut) {
  shard_ = Must(Store::Load(whole_path_, {.shard = kShard}));
  const Ids ids = {1, 2};
  SamplingOptions options = {.fanouts = {{2}}};
  for (const Query& query : std::vector<Query>{
           SampleQuery{&options, ids}, FeaturesQuery{kNodes, "x", ids},
           FeaturesQuery{kNodes, "x", ids, false, /*overwritten_only=*/true},
           RowsQuery{{{0, {"x"}, ids}}}}) {
    EXPECT_THAT(Read(*shard_->Pin(), query),
                Fails(StatusCode::kFailedPrecondition, "shard 1/3 lacks \"x\"",
                      "shard 2/3"));
  }
  options.omit_sharded = true;
  const Batch batch = Must(Read(*shard_->Pin(), SampleQuery{&options, ids}));
  EXPECT_THAT(batch.FindAttribute(kNodes, "x")->shape, ElementsAre(0, 4));
  EXPECT_EQ(BytesOf(batch),
            BytesOf(Must(Read(*whole_->Pin(), SampleQuery{&options, ids}))));
}

TEST_F(ShardTest, AShardNeverPassesForTheWholeGraph) {
  OpenShard();
  ASSERT_OK(Copy());
  const auto is_refused =
      Fails(StatusCode::kFailedPrecondition, "shard 1/3 has only a part");
  const auto discard = [](std::string_view, std::span<const std::byte>) {
    return absl::OkStatus();
  };
  EXPECT_THAT(shard_->Write({}), is_refused);
  EXPECT_THAT(shard_->Save(temp_ / "saved"), is_refused);
  EXPECT_THAT(shard_->BackUp(100, discard), is_refused);
  EXPECT_THAT(shard_->BackUp(*shard_->Pin(), 100, discard), is_refused);
  shard_.reset();
  whole_.reset();
  const auto names_it = Fails(StatusCode::kInvalidArgument, "holds shard 1/3");
  EXPECT_THAT(Store::Load(shard_path_), names_it);
  EXPECT_THAT(Store::Open(shard_path_), names_it);
  EXPECT_THAT(Store::Load(shard_path_, {.shard = {1, 4}}), names_it);
  EXPECT_THAT(Store::Open(whole_path_, {.read = {.shard = kShard}}),
              Fails(StatusCode::kInvalidArgument, "holds the whole graph"));
}

TEST_F(ShardTest, DamageInAColumnIsNotCopied) {
  const Path column =
      whole_path_ / Must(ReadManifest(whole_path_)).columns[kNodes][0].file;
  WriteBytes(column, Patched(ReadBytes(column), 512, "0102"));
  const auto is_damaged =
      Fails(StatusCode::kDataLoss, "attribute0", "checksum");
  OpenShard();
  EXPECT_THAT(Copy(), is_damaged);
  EXPECT_THAT(Store::Load(whole_path_, {.shard = kShard}), is_damaged);
}

TEST(ShardFilesTest, ReadsAndWritesTheGoldenDirectory) {
  constexpr char kGolden[] = "tests/golden/shard-v6";
  constexpr Shard kShard = {1, 2};
  const TempDir temp;
  StaticGraph graph = GraphOf(4, {0}, {1});
  ASSERT_OK(graph.SetAttribute(
      kNodes, "x", ArrayOf(DType::kInt64, Ids{10, 11, 12, 13}, {4, 1})));
  ASSERT_OK(Store({graph}).Save(temp / "whole"));
  ASSERT_OK(WriteRepeatably(
      *Must(Store::Open(temp / "whole")),
      {{UpdateFeatures{kNodes,
                       Int64s({2, 3}),
                       {"x", ArrayOf(DType::kInt64, Ids{22, 23}, {2, 1})}}}}));
  ASSERT_OK(WriteBackup(temp / "shard", [&](FileSink sink) {
    return ReadShardBackup(temp / "whole", kShard, 100, sink);
  }));
  const auto store = Must(Store::Load(kGolden, {.shard = kShard}));
  const Ids ids = {1, 3};
  const Batch rows = Must(Read(*store->Pin(), FeaturesQuery{kNodes, "x", ids}));
  EXPECT_THAT(ToVector(rows.fields[0].array.As<int64_t>()),
              ElementsAre(11, 23));
  for (const auto& file : std::filesystem::directory_iterator(kGolden)) {
    EXPECT_EQ(ReadBytes(temp / "shard" / file.path().filename()),
              ReadBytes(file))
        << file;
  }
}

TEST(OwnRowsTest, RowsWithoutBytesTakeNoTime) {
  const Array column = {DType::kFloat32, {uint64_t{1} << 50, 0}, {}};
  EXPECT_EQ(Must(CopyOwnRows(column, {1, 2}, std::nullopt)).shape,
            (Shape{uint64_t{1} << 49, 0}));
}

}  // namespace
}  // namespace aethergraph
