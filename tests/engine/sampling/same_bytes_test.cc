// Every way to read and to store a graph gives the same bytes with each
// instruction set, and on each kind of processor. repeatable_test.cc adds the
// modes of uniform sampling, on graphs that change.

#include <cmath>
#include <string>
#include <vector>

#include "engine/memory/numbers.h"
#include "engine/memory/q8.h"
#include "engine/sampling/reader.h"
#include "engine/store/store.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

class SameBytesTest : public testing::Test {
 protected:
  static constexpr uint64_t kNodeCount = 3000;
  static constexpr size_t kEdgeCount = 150'000;

  SameBytesTest() {
    StaticGraph graph = RandomGraph(kNodeCount, kEdgeCount, 1);
    const Array wide = Floats({kNodeCount, 300});
    CHECK_OK(graph.SetAttribute(kNodes, "wide", wide));
    CHECK_OK(graph.SetAttribute(kNodes, "q8", Must(Quantize(wide))));
    CHECK_OK(graph.SetAttribute(kEdges, "w", Floats({kEdgeCount})));
    CHECK_OK(graph.SetAttribute(kEdges, "time",
                                Int64s(RandomIds(kEdgeCount, 1000, random_))));
    store_ = Must(Store::InMemory({graph}));
  }

  // These have full mantissas, so that any change in rounding shows.
  Array Floats(const Shape& shape) {
    std::vector<float> values(shape[0] * (shape.size() > 1 ? shape[1] : 1));
    for (float& value : values) {
      value = static_cast<float>(1 + random_.Below(1 << 24)) / 7919;
    }
    return ArrayOf(DType::kFloat32, values, shape);
  }

  static void ExpectTheSame(const auto& make_bytes) {
    const std::string expected = make_bytes();
    EXPECT_GT(expected.size(), 1000);
    ForEachIsa([&] { EXPECT_TRUE(make_bytes() == expected); });
    ExpectTheSameOnAllProcessors(expected);
  }

  void ExpectTheSameAnswer(const Query& query) {
    ExpectTheSame([&] {
      return BytesOf(Must(reader_.Read(*store_->Pin(), query,
                                       {*pool_, 1 << 30, NeverCancelled})));
    });
  }

  void ExpectTheSameBatch(const SamplingOptions& options) {
    ExpectTheSameAnswer(SampleQuery{&options, seeds_, 7});
  }

  Random random_{1};
  const Ids seeds_ = RandomIds(200, kNodeCount, random_);
  const Ids only_type_ = {0};
  std::shared_ptr<Store> store_;
  const std::shared_ptr<BlockPool> pool_ = Must(BlockPool::Create(1 << 26));
  Reader reader_;
};

TEST_F(SameBytesTest, EachMethodOfSampling) {
  ExpectTheSameBatch({.fanouts = {{15, 5}}, .blocks = true});
  ExpectTheSameBatch({.fanouts = {{15, 5}}, .narrow_ids = true});
  ExpectTheSameBatch({.fanouts = {{15, 5}}, .weight_attribute = "w"});
  ExpectTheSameBatch({.fanouts = {{15, 5}}, .method = Method::kLabor});
  ExpectTheSameBatch({.fanouts = {{5}}, .method = Method::kPinsage});
  ExpectTheSameBatch({.fanouts = {{50, 50}},
                      .subgraph = Subgraph::kInduced,
                      .method = Method::kHgt,
                      .node_counts = {{90, 90}}});
}

TEST_F(SameBytesTest, Walks) {
  ExpectTheSameAnswer(RandomWalksQuery{only_type_, seeds_, 20});
  ExpectTheSameAnswer(RandomWalksQuery{only_type_, seeds_, 20, 0.3, 1.7});
  ExpectTheSameAnswer(RandomWalksQuery{only_type_, seeds_, 20, 0.3, 1.7, "w"});
}

TEST_F(SameBytesTest, TemporalNeighbors) {
  const Ids times = RandomIds(seeds_.size(), 1000, random_);
  const Ids fanouts = {5, 3};
  for (const bool latest : {false, true}) {
    ExpectTheSameAnswer(TemporalNeighborsQuery{only_type_, seeds_, times,
                                               fanouts, "time", latest});
  }
}

TEST_F(SameBytesTest, Partitions) { ExpectTheSameAnswer(PartitionsQuery{}); }

TEST_F(SameBytesTest, ConvertedNumbers) {
  const Array floats = Floats({5000, 37});
  ExpectTheSame([&] { return BytesOf(Must(Quantize(floats)).data); });
  ExpectTheSame(
      [&] { return BytesOf(Must(Dequantize(Must(Quantize(floats)))).data); });
  for (const DType type : {DType::kFloat16, DType::kBFloat16}) {
    ExpectTheSame(
        [&] { return BytesOf(Must(ConvertNumbers(floats, type)).data); });
  }
}

TEST_F(SameBytesTest, StoredFiles) {
  ExpectTheSame([&] {
    const TempDir temp;
    CHECK_OK(store_->Save(temp / "graph"));
    std::string bytes;
    for (const std::string& name : Must(ReadManifest(temp / "graph")).files()) {
      if (!name.ends_with(".log")) bytes += ReadBytes(temp / "graph" / name);
    }
    return bytes;
  });
}

}  // namespace
}  // namespace aethergraph
