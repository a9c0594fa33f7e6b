// Reads that build something large first check that the daemon has room for it.

#include <cstdint>
#include <memory>
#include <numeric>
#include <vector>

#include "engine/memory/process_budget.h"
#include "engine/os/resources.h"
#include "engine/sampling/hub_rows.h"
#include "engine/store/store.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

// While it lives, the process is limited as a daemon is by --memory.
class MemoryFlag {
 public:
  explicit MemoryFlag(uint64_t bytes) {
    LowerMemoryLimit(bytes);
    LimitReads(0);
  }
  MemoryFlag(const MemoryFlag&) = delete;
  ~MemoryFlag() { LowerMemoryLimit(UINT64_MAX); }
};

// The edges from each of `count` nodes to node 0.
InsertEdges Star(size_t count) {
  Ids sources(count);
  std::iota(sources.begin(), sources.end(), 0);
  return {0, Int64s(sources), Int64s(Ids(count, 0))};
}

// A live graph that keeps only its out-edges, all of which are new.
class OneIndexTest : public testing::Test {
 protected:
  static constexpr uint64_t kChanges = 1 << 17;

  OneIndexTest() {
    // The base's in-edges have checks of their own, so they are built first.
    CHECK_OK(store_->Pin()->Edges(0, Direction::kIn).status());
    CHECK_OK(store_->Write({{Star(kChanges)}}).status());
  }

  absl::StatusOr<uint64_t> InDegreeOfHub(Cancelled cancelled) const {
    const PinnedSnapshot snapshot = store_->Pin();
    const absl::StatusOr<Adjacency> edges =
        snapshot->EdgesEvenIfDerived(0, Direction::kIn, cancelled);
    if (!edges.ok()) return edges.status();
    const NodeId hub = 0;
    LiveRow row;
    CHECK_OK(edges->Open({&hub, 1}, &row));
    return edges->Degree(row);
  }

  const std::shared_ptr<Store> store_ = Must(
      Store::InMemory({GraphOf(kChanges, {}, {})}, {.indexes = Indexes::kOut}));
};

TEST_F(OneIndexTest, TheOtherDirectionNeedsRoomForItsChanges) {
  {
    // This is enough to start, but not for all the changes.
    const MemoryFlag flag(MemoryInUse() + (4 << 20));
    EXPECT_THAT(InDegreeOfHub(NeverCancelled),
                Fails(StatusCode::kResourceExhausted, "--memory"));
  }
  EXPECT_EQ(Must(InDegreeOfHub(NeverCancelled)), kChanges);
}

TEST_F(OneIndexTest, BuildingTheOtherDirectionCanBeCancelled) {
  // It polls four times while it lists the changes, and then as it applies
  // them.
  for (const int polls : {0, 3, 6}) {
    int left = polls;
    EXPECT_THAT(InDegreeOfHub([&] { return left-- <= 0; }),
                Fails(StatusCode::kCancelled, "cancelled"))
        << polls;
  }
  EXPECT_EQ(Must(InDegreeOfHub(NeverCancelled)), kChanges);
}

TEST(HubRowsTest, TheSumsOfAHubNeedRoom) {
  // The row's scratch arrays are too small to be checked.
  constexpr size_t kDegree = 1000;
  const InsertEdges star = Star(kDegree);
  StaticGraph graph =
      GraphOf(kDegree, ToVector(star.src.As<int64_t>()), Ids(kDegree, 0));
  ASSERT_OK(graph.SetAttribute(
      kEdges, "w", ArrayOf(DType::kFloat32, std::vector<float>(kDegree, 1))));
  const std::shared_ptr<Store> store = Must(Store::InMemory({graph}));
  const PinnedSnapshot snapshot = store->Pin();
  const Adjacency edges = Must(snapshot->Edges(0, Direction::kIn));
  const NodeId hub = 0;
  LiveRow row;
  ASSERT_OK(edges.Open({&hub, 1}, &row));

  const ColumnId weight = {kEdges, 0};
  const PairSet excluded;
  const auto any_count = [](ByteCount) { return absl::OkStatus(); };
  const Frontier frontier = {.snapshot = *snapshot,
                             .order = {.weight = weight},
                             .nodes = {&hub, 1},
                             .excluded = excluded,
                             .check_edge_count = any_count,
                             .cancelled = NeverCancelled};
  HubRows hubs;
  // Without a derived index, it has to sum the row itself.
  const auto add = [&] {
    return hubs.Add(frontier, OrderedEdges{edges}, weight, edges, row, 0);
  };
  {
    const MemoryFlag flag(0);
    EXPECT_FALSE(add());
  }
  EXPECT_TRUE(add());
}

}  // namespace
}  // namespace aethergraph
