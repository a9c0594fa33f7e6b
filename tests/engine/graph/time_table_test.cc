#include "engine/graph/time_table.h"

#include <algorithm>
#include <vector>

#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

// A CSR whose edge ids are its positions.
Csr CsrOf(const Ids& offsets) {
  const auto edges = static_cast<uint64_t>(offsets.back());
  return {.offsets = Int64s(offsets).data,
          .neighbors = Must(AllocateFor<NodeId>(edges)),
          .id_space = {edges},
          .num_columns = 1};
}

TEST(TimeTable, KeepsTheEdgesBeforeEachLimit) {
  // Rows start at every offset in a cache line, and the last one is empty.
  Random random(1);
  Ids offsets = {0};
  Ids times;
  for (size_t i = TimeTable::kBlock; i-- > 0;) {
    Ids row = RandomIds(i % 3 == 0 ? i : i % 11, 40, random);
    std::ranges::sort(row);
    for (const int64_t time : row) times.push_back(time - 20);
    offsets.push_back(std::ssize(times));
  }
  const Csr csr = CsrOf(offsets);
  Job job;
  const TimeTable table = Must(TimeTable::Build(csr, times, job));
  Ids limits = {INT64_MIN, INT64_MAX};
  for (int64_t limit = -21; limit <= 21; ++limit) limits.push_back(limit);
  ForEachIsa([&] {
    for (const int64_t limit : limits) {
      std::vector<Row> rows(csr.num_rows());
      for (size_t i = 0; i < rows.size(); ++i) rows[i] = Must(csr.RowOf(i));
      table.KeepBefore(Ids(rows.size(), limit).data(), rows);
      for (size_t i = 0; i < rows.size(); ++i) {
        const auto begin = times.begin() + offsets[i];
        const auto end = times.begin() + offsets[i + 1];
        ASSERT_EQ(rows[i].first, offsets[i]);
        ASSERT_EQ(rows[i].degree, std::lower_bound(begin, end, limit) - begin)
            << "row " << i << ", limit " << limit;
      }
    }
  });
}

TEST(TimeTable, RefusesAnEdgeWithoutATime) {
  Job job;
  EXPECT_FALSE(TimeTable::Build(CsrOf({0, 3}), Ids{1, 2}, job).ok());
}

}  // namespace
}  // namespace aethergraph
