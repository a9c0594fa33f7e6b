#include "engine/formats/hetero_file.h"

#include <string>

#include "engine/formats/graph_io.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

std::string Padded(std::string bytes) {
  bytes.resize(64);
  return bytes;
}

// Two authors and three papers. "writes" has 0>2, 1>0 and 1>2, with the weights
// 1, 2 and 3; "cites" has 2>1.
std::string Golden() {
  return absl::StrCat(
      Padded("AETHHETG" + FromHex("01000000 02000000 02000000")),
      Padded("author"), FromHex("02000000 00000000"),       // At 64.
      Padded("paper"), FromHex("03000000 00000000"),        // At 136.
      Padded("author"), Padded("writes"), Padded("paper"),  // At 208.
      FromHex("02000000 00000000 03000000 00000000 01000000 00000000"),
      Padded("paper"), Padded("cites"), Padded("paper"),  // At 424.
      FromHex("03000000 00000000 01000000 00000000 00000000 00000000"),
      FromHex(
          "00000000 00000000 01000000 00000000 03000000 00000000"  // At 640.
          "02000000 00000000 02000000 00000000"
          "0000803f 00000040 00004040 00000000"),
      FromHex("00000000 00000000 00000000 00000000"  // At 696.
              "00000000 00000000 01000000 00000000"
              "01000000 00000000"));
}

class HeteroFileTest : public testing::Test {
 protected:
  absl::StatusOr<HeteroFile> Read(std::string_view bytes,
                                  Validation validation = Validation::kAuto) {
    return ReadHeteroFile(WriteBytes(path_, bytes), {.validation = validation});
  }

  const TempDir directory_;
  const Path path_ = directory_ / "graph.bin";
};

TEST_F(HeteroFileTest, WritesTheGoldenBytes) {
  StaticGraph graph;
  ASSERT_OK(graph.AddNodeType("author", 2));
  ASSERT_OK(graph.AddNodeType("paper", 3));
  ASSERT_OK(graph.AddEdgeType(
      0, "writes", 1,
      Must(IndexEdges(2, 3, Int64s({1, 0, 1}), Int64s({2, 2, 0})))));
  ASSERT_OK(graph.AddEdgeType(
      1, "cites", 1, Must(IndexEdges(3, 3, Int64s({2}), Int64s({1})))));
  ASSERT_OK(graph.SetAttribute(kEdges, "edge_weight",
                               ArrayOf<float>(DType::kFloat32, {3, 1, 2})));
  ASSERT_OK(SaveGraph(path_, {graph}));
  EXPECT_EQ(ReadBytes(path_), Golden());

  ASSERT_OK(graph.AddNodeType(std::string(64, 'n'), 1));
  EXPECT_THAT(SaveGraph(path_, {graph}),
              Fails(StatusCode::kInvalidArgument, "over 63 bytes"));
  EXPECT_EQ(ReadBytes(path_), Golden());
}

TEST_F(HeteroFileTest, ReadsTheGoldenBytes) {
  const StaticGraph graph =
      Must(LoadGraph(WriteBytes(path_, Golden()))).stored.graph;
  EXPECT_THAT(graph.schema().Label(kEdges),
              HasSubstr(R"(("author", "writes", "paper"))"));
  EXPECT_EQ(graph.schema().node_types[1].count, 3);
  EXPECT_THAT(ToVector(graph.topology(0).any().neighbors.As<NodeId>()),
              ElementsAre(2, 0, 2));
  EXPECT_THAT(ToVector(graph.column(kEdges, 0).As<float>()),
              ElementsAre(1, 2, 3));
  EXPECT_THAT(ToVector(graph.topology(1).any().offsets.As<uint64_t>()),
              ElementsAre(0, 0, 0, 1));
}

TEST_F(HeteroFileTest, RefusesEveryTruncation) {
  for (size_t size = 0; size < Golden().size(); ++size) {
    EXPECT_THAT(Read(Golden().substr(0, size), Validation::kHeaderOnly),
                Fails(StatusCode::kDataLoss, "truncated", "offset"));
  }
}

TEST_F(HeteroFileTest, NamesWhatIsDamaged) {
  EXPECT_THAT(Read(Patched(Golden(), 8, "02")),
              Fails(StatusCode::kDataLoss, "version 2", "version 1"));
  EXPECT_THAT(Read(Patched(Golden(), 13, "01")),
              Fails(StatusCode::kDataLoss, "number of node types"));
  EXPECT_THAT(Read(Golden().replace(64, 64, 64, 'a')),
              Fails(StatusCode::kDataLoss, "no end"));
  EXPECT_THAT(Read(Golden().replace(208, 1, "e")),
              Fails(StatusCode::kDataLoss, "no node type \"euthor\""));
  EXPECT_THAT(Read(Patched(Golden(), 664, "03")),
              Fails(StatusCode::kDataLoss, "writes", "neighbor 3"));
  EXPECT_THAT(Read(Patched(Golden(), 128, "01")),
              Fails(StatusCode::kDataLoss, "past the last of the 1 nodes"));
}

TEST_F(HeteroFileTest, RowsThatAreNotListedAreEmpty) {
  const HeteroFile file = Must(Read(Patched(Golden(), 128, "04")));
  EXPECT_THAT(ToVector(file.edges[0].csr.offsets.As<uint64_t>()),
              ElementsAre(0, 1, 3, 3, 3));
  EXPECT_THAT(Read(Patched(Golden(), 131, "f0")),
              Fails(StatusCode::kResourceExhausted, "lists only 2 rows"));
}

}  // namespace
}  // namespace aethergraph
