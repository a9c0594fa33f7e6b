// Times the inner loops alone, in each variant that the engine chooses between.

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/log/check.h"
#include "benchmark/benchmark.h"
#include "engine/base/isa.h"
#include "engine/base/random.h"
#include "engine/features/gather.h"
#include "engine/memory/memory.h"
#include "engine/sampling/draw.h"
#include "engine/sampling/local_ids.h"

namespace aethergraph {
namespace {

std::vector<int64_t> Isas() {
  return benchmark::CreateDenseRange(0, static_cast<int>(SupportedIsa()), 1);
}

void UseIsa(benchmark::State& state) {
  LimitIsa(static_cast<Isa>(state.range(0)));
  state.SetLabel(std::array{"portable", "avx2", "avx512"}[state.range(0)]);
}

void RandomIds(std::span<NodeId> ids, uint64_t bound, Random& random) {
  std::ranges::generate(ids, [&] { return random.Below(bound); });
}

void DrawPositions(benchmark::State& state) {
  UseIsa(state);
  Random random(1);
  std::vector<Row> rows(10'000);
  for (Row& row : rows) row = {random.Below(1 << 30), random.Below(200)};
  const DrawPlan plan = {.fanout = static_cast<uint64_t>(state.range(1))};
  std::vector<uint64_t> positions((rows.size() + 1) * kMaxLaneFanout);
  std::vector<uint32_t> owners(positions.size());
  Scratch<uint64_t> seen;
  while (state.KeepRunningBatch(std::ssize(rows) * state.range(1))) {
    CHECK_OK(Draw(rows, plan, {positions.data(), owners.data(), 0}, seen));
  }
}
BENCHMARK(DrawPositions)
    ->ArgNames({"isa", "fanout"})
    ->ArgsProduct({Isas(), {5, 15}});

void GatherRow(benchmark::State& state) {
  UseIsa(state);
  constexpr uint64_t kRows = 2'500'000;
  constexpr uint64_t kRowBytes = 400;
  const Array column = {
      DType::kUInt8, {kRows, kRowBytes}, *Allocate(kRows * kRowBytes)};
  std::ranges::fill(column.As<uint8_t>(), 1);
  Random random(1);
  std::vector<NodeId> ids(500'000);
  RandomIds(ids, kRows, random);
  const Buffer out = *Allocate(ids.size() * kRowBytes);
  std::ranges::fill(out.As<uint8_t>(), 1);
  while (state.KeepRunningBatch(std::ssize(ids))) {
    GatherRows<NodeId>(column, ids, out.bytes());
  }
}
BENCHMARK(GatherRow)->ArgNames({"isa"})->ArgsProduct({Isas()});

// The time includes drawing the ids, about a nanosecond each.
void NumberNode(benchmark::State& state) {
  const uint64_t num_nodes = state.range(0);
  LocalIds table(state.range(2) != 0 ? LocalIds::Table::kDirect
                                     : LocalIds::Table::kHashed);
  Random random(1);
  std::vector<NodeId> ids(state.range(1));
  const auto batch = [&] {
    RandomIds(ids, num_nodes, random);
    CHECK_OK(table.Start(num_nodes, {}));
    CHECK_OK(table.Assign(ids));
  };
  for (size_t done = 0; done < 100'000; done += ids.size()) {
    batch();  // Fault the table in.
  }
  while (state.KeepRunningBatch(std::ssize(ids))) batch();
}
BENCHMARK(NumberNode)
    ->ArgNames({"nodes", "ids", "direct"})
    ->ArgsProduct({{100'000, 2'500'000, 100'000'000},
                   {1'000, 20'000, 500'000},
                   {0, 1}});

}  // namespace
}  // namespace aethergraph

BENCHMARK_MAIN();
