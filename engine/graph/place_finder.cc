#include "engine/graph/place_finder.h"

#include <utility>

#include "engine/memory/memory.h"

namespace aethergraph {

void PlaceFinder::Find(const Adjacency& edges, std::span<const LiveRow> rows,
                       std::span<const std::span<const EdgeChange>> runs) {
  first_ = runs.front().data();
  places_.assign(&runs.back().back() + 1 - first_, 0);
  if (!edges.base().sorted) return;
  size_t count = 0;
  uint32_t* place = places_.data();
  for (size_t i = 0; i < rows.size(); ++i) {
    const std::span<const NodeId> row = edges.BaseNeighbors(rows[i]);
    for (const EdgeChange& change : runs[i]) {
      searches_[count] = {row.data(), place++,
                          static_cast<uint32_t>(row.size()), change.neighbor};
      Prefetch(row.data() + row.size() / 2);
      count += row.empty() ? 0 : 1;
      if (count == searches_.size()) Run(std::exchange(count, 0));
    }
  }
  Run(count);
}

void PlaceFinder::Run(size_t count) {
  while (count > 0) {
    for (Search search : std::span(searches_).first(std::exchange(count, 0))) {
      const uint32_t half = search.size / 2;
      const uint32_t right =
          search.row[*search.place + half] < search.neighbor ? 1 : 0;
      *search.place += (half + 1) & -right;
      search.size = (search.size - right) / 2;
      Prefetch(search.row + *search.place + search.size / 2);
      searches_[count] = search;
      count += search.size > 0 ? 1 : 0;
    }
  }
}

}  // namespace aethergraph
