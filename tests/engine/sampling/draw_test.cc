#include "engine/sampling/draw.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>
#include <vector>

#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

struct Drawn {
  std::vector<uint64_t> positions;
  std::vector<uint32_t> owners;
};

Drawn DrawAll(const std::vector<Row>& rows, const DrawPlan& plan) {
  size_t count = 0;
  for (const Row& row : rows) count += plan.Take(row.degree);
  Drawn drawn = {std::vector<uint64_t>(count + kMaxLaneFanout),
                 std::vector<uint32_t>(count + kMaxLaneFanout)};
  Scratch<uint64_t> seen;
  CHECK_OK(
      Draw(rows, plan, {drawn.positions.data(), drawn.owners.data(), 0}, seen));
  drawn.positions.resize(count);
  drawn.owners.resize(count);
  return drawn;
}

// Pearson's test against equal counts, at about one false alarm in a million,
// by the Wilson-Hilferty approximation.
void ExpectUniform(const std::vector<double>& counts) {
  const double mean = std::ranges::fold_left(counts, 0.0, std::plus()) /
                      static_cast<double>(counts.size());
  double statistic = 0;
  for (const double count : counts) {
    statistic += (count - mean) * (count - mean) / mean;
  }
  const auto freedom = static_cast<double>(counts.size() - 1);
  const double spread = 2 / (9 * freedom);
  EXPECT_LT(statistic,
            freedom * std::pow(1 - spread + 4.75 * std::sqrt(spread), 3));
}

TEST(DrawTest, TakesTheRightNumberFromEachRowAlikeOnEveryInstructionSet) {
  Random random(1);
  for (const uint64_t fanout :
       {uint64_t{0}, uint64_t{1}, uint64_t{5}, kMaxLaneFanout,
        kMaxLaneFanout + 1, uint64_t{70}}) {
    for (const bool replace : {false, true}) {
      std::vector<Row> rows(203);
      for (Row& row : rows) {
        row = {random.Below(uint64_t{1} << 40),
               random.Below(random.Below(9) == 0 ? uint64_t{1} << 34 : 80)};
      }
      const DrawPlan plan = {fanout, replace, random.Next()};
      const Drawn drawn = DrawAll(rows, plan);
      for (size_t i = 0, next = 0; i < rows.size(); ++i) {
        const uint64_t take = replace && rows[i].degree > 0
                                  ? fanout
                                  : std::min(fanout, rows[i].degree);
        std::set<uint64_t> distinct;
        for (const size_t end = next + take; next < end; ++next) {
          ASSERT_EQ(drawn.owners[next], i);
          ASSERT_LT(drawn.positions[next] - rows[i].first, rows[i].degree);
          ASSERT_TRUE(distinct.insert(drawn.positions[next]).second || replace);
        }
      }
      ForEachIsa(
          [&] { EXPECT_EQ(DrawAll(rows, plan).positions, drawn.positions); });
    }
  }
}

TEST(DrawTest, EverySubsetIsEquallyLikely) {
  for (const auto& [degree, fanout, subsets] : {std::tuple{4U, 2U, 6U},
                                                {7U, 3U, 35U},
                                                {9U, 8U, 9U},
                                                {35U, 33U, 595U}}) {
    const Drawn drawn =
        DrawAll(std::vector<Row>(60'000, {0, degree}), {fanout, false, degree});
    std::map<uint64_t, double> by_subset;
    for (size_t i = 0; i < drawn.positions.size(); i += fanout) {
      uint64_t subset = 0;
      for (size_t j = 0; j < fanout; ++j) {
        subset |= uint64_t{1} << drawn.positions[i + j];
      }
      ++by_subset[subset];
    }
    ASSERT_EQ(by_subset.size(), subsets);
    ExpectUniform(std::ranges::to<std::vector>(std::views::values(by_subset)));
  }
}

TEST(DrawTest, EveryNeighborIsEquallyLikelyAroundEachThreshold) {
  for (const uint64_t degree :
       {uint64_t{2}, kMaxLaneFanout, kMaxLaneFanout + 1, kMaxLaneFanout + 2,
        uint64_t{1000}, kMaxLaneDegree - 1, kMaxLaneDegree, kMaxLaneDegree + 1,
        uint64_t{3} << 32}) {
    for (const uint64_t fanout :
         {uint64_t{1}, kMaxLaneFanout, kMaxLaneFanout + 1}) {
      for (const bool replace : {false, true}) {
        SCOPED_TRACE(absl::StrCat(fanout, " of ", degree,
                                  replace ? " with replacement" : ""));
        const Drawn drawn =
            DrawAll(std::vector<Row>(100'000 / fanout, {0, degree}),
                    {fanout, replace, Substream(degree, fanout)});
        // A long row is counted in bins, by its high digits and by its low.
        const uint64_t bins = degree <= 1000 ? degree : 101;
        std::vector<double> high(bins);
        std::vector<double> low(bins);
        for (const uint64_t position : drawn.positions) {
          ++high[position * bins / degree];
          ++low[position % bins];
        }
        ExpectUniform(high);
        ExpectUniform(low);
      }
    }
  }
}

TEST(DrawTest, AdjacentRowsAndAdjacentBatchesAreIndependent) {
  const std::vector<Row> rows(100'000, {0, 16});
  const Drawn first = DrawAll(rows, {1, false, Substream(0, 0)});
  const Drawn second = DrawAll(rows, {1, false, Substream(0, 1)});
  std::vector<double> across_rows(256);
  std::vector<double> across_batches(256);
  for (size_t i = 0; i < rows.size(); i += 2) {
    ++across_rows[first.positions[i] * 16 + first.positions[i + 1]];
    ++across_batches[first.positions[i] * 16 + second.positions[i]];
  }
  ExpectUniform(across_rows);
  ExpectUniform(across_batches);
}

}  // namespace
}  // namespace aethergraph
