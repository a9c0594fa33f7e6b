#include "engine/formats/data_directory.h"

#include <atomic>
#include <cerrno>
#include <string>
#include <thread>

#include "engine/formats/graph_io.h"
#include "tests/support/faulty_file_system.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

// Everything that a graph holds, to compare two of them.
std::string Contents(const StaticGraph& graph) {
  std::string bytes;
  for (const TypeId type : graph.schema().types()) {
    const TypeInfo& info = graph.schema()[type];
    absl::StrAppend(&bytes, info.name, info.count);
    for (size_t i = 0; i < info.attributes.size(); ++i) {
      bytes += info.attributes[i].name + BytesOf(graph.column(type, i).data);
    }
    if (type.kind == Kind::kNode) continue;
    for (const Direction direction : {Direction::kIn, Direction::kOut}) {
      const Csr& csr = *Must(graph.topology(type.index).Index(direction));
      bytes +=
          BytesOf(csr.offsets) + BytesOf(csr.neighbors) + BytesOf(csr.edge_ids);
    }
  }
  return bytes;
}

// Empty if there is nothing at `path`.
std::string ContentsAt(const Path& path) {
  return std::filesystem::exists(path)
             ? Contents(Must(LoadGraph(path)).stored.graph)
             : "";
}

size_t CountFiles(const Path& directory) {
  return std::ranges::distance(
      std::filesystem::recursive_directory_iterator(directory));
}

// Has each kind of file that a directory can hold.
StaticGraph GoldenGraph() {
  StaticGraph graph;
  CHECK_OK(graph.AddNodeType("author", 2));
  CHECK_OK(graph.AddNodeType("paper", 3));
  CHECK_OK(graph.AddEdgeType(
      0, "writes", 1,
      Must(IndexEdges(2, 3, Int64s({1, 0, 0}), Int64s({2, 2, 1})))));
  CHECK_OK(graph.AddEdgeType(
      0, "knows", 0, Must(IndexCsr(Int64s({0, 1, 2}), Int64s({1, 0}), true))));
  CHECK_OK(graph.SetAttribute(
      {Kind::kNode, 1}, "x",
      ArrayOf<float>(DType::kFloat32, {1, 2, 3, 4, 5, 6}, {3, 2})));
  CHECK_OK(graph.SetAttribute(kEdges, "time", Int64s({7, 5, 6})));
  return graph;
}

constexpr char kGolden[] = "tests/golden/directory-v1";

void ExpectSavesAs(const StoredGraph& stored, const Path& golden) {
  const TempDir temp;
  ASSERT_OK(SaveGraph(temp / "graph", stored));
  EXPECT_EQ(CountFiles(temp / "graph"), CountFiles(golden));
  for (const auto& file : std::filesystem::directory_iterator(golden)) {
    EXPECT_EQ(ReadBytes(temp / "graph" / file.path().filename()),
              ReadBytes(file))
        << file;
  }
}

TEST(DataDirectoryTest, ReadsAndWritesTheGoldenDirectory) {
  EXPECT_EQ(ContentsAt(kGolden), Contents(GoldenGraph()));
  ExpectSavesAs({GoldenGraph()}, kGolden);
}

// Its users were "ann", "bob" and "zoë", and then were turned around.
TEST(DataDirectoryTest, ReadsAndWritesTheGoldenIdMaps) {
  const Path golden = "tests/golden/directory-v2";
  const StoredGraph stored = Must(LoadGraph(golden)).stored;
  EXPECT_EQ(Must(stored.graph.id_map(0).IdOf(0)), "zoë");
  EXPECT_EQ(Must(stored.graph.id_map(0).Find("ann")), 2);
  EXPECT_THAT(ToVector(stored.graph.id_map(1).ids.As<int64_t>()),
              ElementsAre(5, 9'000'000'000));
  ExpectSavesAs(stored, golden);
}

TEST(DataDirectoryTest, EitherIndexGivesTheWholeGraph) {
  const TempDir temp;
  for (const Indexes indexes : {Indexes::kIn, Indexes::kOut, Indexes::kBoth}) {
    ASSERT_OK(SaveGraph(temp / "graph", {GoldenGraph()}, indexes));
    const StaticGraph graph =
        Must(LoadGraph(temp / "graph", {.storage = Storage::kMemory}))
            .stored.graph;
    for (const Direction direction : {Direction::kIn, Direction::kOut}) {
      EXPECT_EQ(graph.topology(0).IndexIfBuilt(direction) != nullptr,
                Includes(indexes, direction));
    }
    EXPECT_EQ(Contents(graph), Contents(GoldenGraph()));
  }
}

TEST(DataDirectoryTest, NoFlippedBitGoesUnnoticed) {
  const TempDir temp;
  ASSERT_OK(SaveGraph(temp.path(), {GoldenGraph()}));
  const std::vector<std::filesystem::directory_entry> files(
      std::filesystem::directory_iterator(temp.path()), {});
  for (const Path& file : files) {
    const std::string clean = ReadBytes(file);
    for (size_t i = 0; i < clean.size();
         i += file.extension() == ".col" && i > 40 && i < 500 ? 20 : 1) {
      std::string damaged = clean;
      damaged[i] = static_cast<char>(damaged[i] ^ 1 << i % 8);
      WriteBytes(file, damaged);
      const absl::StatusOr<DirectoryContents> stored = LoadGraph(temp.path());
      if (stored.ok()) {
        EXPECT_EQ(Contents(stored->stored.graph), Contents(GoldenGraph()))
            << file << i;  // It was padding.
      } else {
        EXPECT_THAT(stored, Fails(StatusCode::kDataLoss, temp.path().native()))
            << file << i;
      }
    }
    WriteBytes(file, clean);
  }
}

TEST(DataDirectoryTest, RefusesANewerManifestAndLeavesItAlone) {
  const TempDir temp;
  WriteBytes(temp / "MANIFEST", "AETHMANI" + FromHex("07000000"));
  EXPECT_THAT(LoadGraph(temp.path()),
              Fails(StatusCode::kDataLoss, "version 7", "version 6"));
  EXPECT_THAT(SaveGraph(temp.path(), {GoldenGraph()}),
              Fails(StatusCode::kDataLoss, "version 7"));
}

TEST(DataDirectoryTest, LeavesOtherPeoplesFilesAlone) {
  const TempDir temp;
  WriteBytes(temp / "thesis.tex", "mine");
  EXPECT_THAT(SaveGraph(temp.path(), {GoldenGraph()}),
              Fails(StatusCode::kInvalidArgument, "not empty"));
  ASSERT_OK(SaveGraph(temp / "graph/", {GoldenGraph()}));
  WriteBytes(temp / "graph/notes.txt", "mine");
  ASSERT_OK(SaveGraph(temp / "graph", {GraphOf(1, {}, {})}));
  EXPECT_EQ(ReadBytes(temp / "graph/notes.txt"), "mine");
}

TEST(DataDirectoryTest, HasOneWriterAtATime) {
  const TempDir temp;
  const DirectoryLock lock = Must(DirectoryLock::Acquire(temp.path()));
  EXPECT_THAT(SaveGraph(temp.path(), {GoldenGraph()}),
              Fails(StatusCode::kFailedPrecondition, "already open"));
}

TEST(DataDirectoryTest, OpensWhileItIsBeingReplaced) {
  const TempDir temp;
  ASSERT_OK(SaveGraph(temp.path(), {GoldenGraph()}));
  FaultyFileSystem without_syncs(temp.path());
  std::atomic<bool> done = false;
  const std::jthread writer([&] {
    for (int i = 0; i < 100; ++i) {
      EXPECT_OK(SaveGraph(temp.path(), {GoldenGraph()}, Indexes::kBoth,
                          without_syncs));
    }
    done = true;
  });
  while (!done) ASSERT_OK(LoadGraph(temp.path()));
}

// A path, and whether a graph is there already.
class AtomicSaveTest
    : public testing::TestWithParam<std::tuple<std::string, bool>> {
 protected:
  void Reset() {
    std::filesystem::remove_all(path_);
    if (std::get<1>(GetParam())) {
      CHECK_OK(SaveGraph(path_, {GraphOf(2, {0}, {1})}));
    }
    old_ = ContentsAt(path_);
  }

  const TempDir temp_;
  const Path path_ = temp_ / std::get<0>(GetParam());
  const StaticGraph graph_ =
      IsBareFile(path_) ? GraphOf(3, {0, 1}, {1, 2}) : GoldenGraph();
  std::string old_;
};

TEST_P(AtomicSaveTest, APowerCutLeavesTheOldGraphOrTheNew) {
  Reset();
  FaultyFileSystem files(temp_.path());
  Random random(5);
  const auto after_a_cut = [&](const auto& matcher) {
    for (int i = 0; i < 8; ++i) {
      const TempDir image;
      files.CrashTo(image.path(), random);
      EXPECT_THAT(ContentsAt(image.path() / path_.filename()), matcher);
    }
    return 0;
  };
  files.OnCall(
      [&] { return after_a_cut(testing::AnyOf(old_, Contents(graph_))); });
  ASSERT_OK(SaveGraph(path_, {graph_}, Indexes::kBoth, files));
  after_a_cut(Contents(graph_));
}

TEST_P(AtomicSaveTest, AFailedCallLeavesTheOldGraphOrTheNew) {
  for (size_t call = 0;; ++call) {
    Reset();
    const size_t files_before = CountFiles(temp_.path());
    FaultyFileSystem files(temp_.path());
    files.FailAfter(call, ENOSPC);
    const absl::Status status =
        SaveGraph(path_, {graph_}, Indexes::kBoth, files);
    if (ContentsAt(path_) != Contents(graph_)) {
      EXPECT_THAT(status, Fails(StatusCode::kResourceExhausted, "No space"));
      EXPECT_EQ(ContentsAt(path_), old_);
      EXPECT_EQ(CountFiles(temp_.path()), files_before);
    }
    if (!files.failed()) break;
  }
}

INSTANTIATE_TEST_SUITE_P(All, AtomicSaveTest,
                         testing::Combine(testing::Values("graph", "graph.bin"),
                                          testing::Bool()));

}  // namespace
}  // namespace aethergraph
