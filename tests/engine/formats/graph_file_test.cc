#include "engine/formats/graph_file.h"

#include <string>

#include "engine/formats/graph_io.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

// Three nodes, with edges 0>1, 0>2 and 1>2.
std::string Golden(std::string_view checksum = "a63c8704") {
  return FromHex(absl::StrCat(
      "48544541 01000000 03000000 00000000 03000000 00000000 00000000",
      checksum,
      "00000000 00000000 02000000 00000000 03000000 00000000 03000000 00000000"
      "01000000 02000000 02000000"));
}

class GraphFileTest : public testing::Test {
 protected:
  absl::StatusOr<GraphFile> Read(std::string_view bytes,
                                 Validation validation = Validation::kAuto) {
    return ReadGraphFile(WriteBytes(path_, bytes), {.validation = validation});
  }

  const TempDir directory_;
  const Path path_ = directory_ / "graph.bin";
};

TEST_F(GraphFileTest, WritesTheGoldenBytes) {
  ASSERT_OK(SaveGraph(path_, {GraphOf(3, {1, 0, 0}, {2, 2, 1})}));
  EXPECT_EQ(ReadBytes(path_), Golden());
}

TEST_F(GraphFileTest, WeightsFollowTheirEdges) {
  StaticGraph graph = GraphOf(3, {1, 0, 0}, {2, 2, 1});
  ASSERT_OK(graph.SetAttribute(kEdges, "edge_weight",
                               ArrayOf<float>(DType::kFloat32, {3, 2, 1})));
  ASSERT_OK(SaveGraph(path_, {graph}));
  EXPECT_EQ(ReadBytes(path_), Patched(Golden(), 24, "01") +
                                  FromHex("0000803f 00000040 00004040"));
  EXPECT_THAT(
      ToVector(
          Must(LoadGraph(path_)).stored.graph.column(kEdges, 0).As<float>()),
      ElementsAre(1, 2, 3));
}

TEST_F(GraphFileTest, ReadsEachKindOfChecksum) {
  for (const char* checksum : {"a63c8704", "03004aac", "00000000"}) {
    const Csr csr = Must(Read(Golden(checksum))).csr;
    EXPECT_THAT(ToVector(csr.offsets.As<uint64_t>()), ElementsAre(0, 2, 3, 3));
    EXPECT_THAT(ToVector(csr.neighbors.As<NodeId>()), ElementsAre(1, 2, 2));
  }
}

TEST_F(GraphFileTest, RefusesEveryTruncationAtEveryLevel) {
  for (size_t size = 0; size < Golden().size(); ++size) {
    EXPECT_THAT(
        Read(Golden().substr(0, size), Validation::kHeaderOnly),
        Fails(StatusCode::kDataLoss, "graph.bin", "truncated", "offset"));
  }
}

TEST_F(GraphFileTest, RefusesBadHeaders) {
  EXPECT_THAT(Read(Patched(Golden(), 0, "00")),
              Fails(StatusCode::kDataLoss, "magic"));
  EXPECT_THAT(Read(Patched(Golden(), 4, "02")),
              Fails(StatusCode::kDataLoss, "version 2", "version 1"));
  EXPECT_THAT(Read(Patched(Golden(), 8, "ffffffffffffffff")),
              Fails(StatusCode::kDataLoss, "too many", "offset 8"));
  // Four times this count wraps to 12, the size that is there.
  EXPECT_THAT(Read(Patched(Golden(), 23, "40")),
              Fails(StatusCode::kDataLoss, "truncated", "neighbors"));
  EXPECT_THAT(Read(Patched(Golden(), 24, "02")),
              Fails(StatusCode::kDataLoss, "weights flag"));
}

TEST_F(GraphFileTest, EachLevelChecksWhatItSays) {
  const std::string bad_offset = Patched(Golden(), 40, "09");
  EXPECT_OK(Read(bad_offset, Validation::kHeaderOnly));
  EXPECT_THAT(Read(bad_offset, Validation::kOffsetsOnly),
              Fails(StatusCode::kDataLoss, "offsets of node"));
  const std::string bad_neighbor = Patched(Golden("00000000"), 68, "03");
  EXPECT_OK(Read(bad_neighbor, Validation::kOffsetsOnly));
  EXPECT_THAT(Read(bad_neighbor),
              Fails(StatusCode::kDataLoss, "neighbor 3 at position 1"));
  EXPECT_THAT(Read(Patched(Golden(), 68, "00")),
              Fails(StatusCode::kDataLoss, "checksum"));
  EXPECT_EQ(ReadOptions().ValidationFor(512 << 20), Validation::kFull);
  EXPECT_EQ(ReadOptions().ValidationFor((512 << 20) + 1),
            Validation::kOffsetsOnly);
}

TEST_F(GraphFileTest, RefusesAttributesThatItCannotHold) {
  EXPECT_THAT(SaveGraph(path_, {RandomGraph(3, 3, 1)}),
              Fails(StatusCode::kInvalidArgument, "\"x\""));
  EXPECT_TRUE(std::filesystem::is_empty(directory_.path()));
}

}  // namespace
}  // namespace aethergraph
