// Random inserts into the reference graph, beside one absl::btree_set a vertex.
//
//   inserts DATA_DIRECTORY ROUNDS
//
// Prints a line for each round: the seconds that each side took for a million
// inserts, and that ours took to read a million rows, with the edges in them.

#include <chrono>
#include <cstdint>
#include <iostream>
#include <string>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/log/check.h"
#include "engine/base/random.h"
#include "engine/graph/edge_scan.h"
#include "engine/memory/memory.h"
#include "engine/store/store.h"

namespace aethergraph {
namespace {

constexpr size_t kBatch = 10'000;
constexpr size_t kBatches = 100;

double Seconds(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
      .count();
}

Array RandomIds(uint64_t bound, Random& random) {
  Array ids = {DType::kInt64, {kBatch}, *AllocateFor<int64_t>(kBatch)};
  for (uint64_t& id : ids.As<uint64_t>()) id = random.Below(bound);
  return ids;
}

// Returns the number of neighbors read.
uint64_t ReadRows(const Snapshot& snapshot,
                  const std::vector<InsertEdges>& batches) {
  const Adjacency edges = *snapshot.Edges(0, Direction::kIn);
  uint64_t total = 0;
  uint64_t checksum = 0;
  for (const InsertEdges& batch : batches) {
    CHECK_OK(ForEachEdge(edges, batch.src.As<int64_t>(),
                         [&](NodeId, NodeId neighbor, uint64_t) {
                           ++total;
                           checksum += neighbor;
                         }));
  }
  CHECK_GT(checksum, 0);
  return total;
}

void Run(const Path& path, int rounds) {
  const StoredGraph base = LoadGraph(path).value().stored;
  const std::shared_ptr<Store> store =
      Store::InMemory(base, {.indexes = Indexes::kIn}).value();
  std::vector<absl::btree_set<NodeId>> sets(base.graph.schema()[kNodes].count);
  base.graph.topology(0).any().ForEachEdge(
      [&](NodeId row, NodeId neighbor, uint64_t) {
        sets[row].insert(sets[row].end(), neighbor);
      });

  Random random(1);
  uint64_t edges = base.graph.schema()[kEdges].count;
  for (int round = 0; round < rounds; ++round) {
    std::vector<InsertEdges> batches(kBatches);
    for (InsertEdges& batch : batches) {
      batch = {0, RandomIds(sets.size(), random),
               RandomIds(sets.size(), random)};
    }
    const double ours = Seconds([&] {
      for (const InsertEdges& batch : batches) {
        CHECK_OK(store->Write({{batch}}));
      }
    });
    const double theirs = Seconds([&] {
      for (const InsertEdges& batch : batches) {
        for (size_t i = 0; i < kBatch; ++i) {
          edges += sets[batch.dst.As<int64_t>()[i]]
                       .insert(batch.src.As<int64_t>()[i])
                       .second;
        }
      }
    });
    CHECK_EQ(store->Pin()->schema()[kEdges].count, edges);
    uint64_t read = 0;
    const double reading =
        Seconds([&] { read = ReadRows(*store->Pin(), batches); });
    std::cout << ours << ' ' << theirs << ' ' << reading << ' ' << read << '\n';
  }
}

}  // namespace
}  // namespace aethergraph

int main(int argc, char** argv) {
  CHECK_EQ(argc, 3);
  aethergraph::Run(argv[1], std::stoi(argv[2]));
}
