#include "engine/sampling/population.h"

#include <algorithm>
#include <array>
#include <utility>

namespace aethergraph {

bool Population::ExistsAt(NodeId node, int64_t time) {
  ++lookups_;  // A deleted node counts too, or ListingCanWait might stay true.
  if (directory_.IsDeleted(node)) return false;
  if (!times_.known()) return true;
  int64_t node_time = 0;
  times_.Read({&node, 1}, {&node_time, 1});
  return node_time <= time;
}

std::optional<std::span<const NodeId>> Population::ListIfFewUpTo(
    int64_t time, int64_t max_time) {
  if (!times_.known()) return std::nullopt;
  if (!std::exchange(searched_, true)) FindEarliest(max_time);
  if (cutoff_time_ && time >= *cutoff_time_) return std::nullopt;
  return std::span(earliest_).first(
      std::ranges::upper_bound(earliest_times_, time) -
      earliest_times_.begin());
}

void Population::FindEarliest(int64_t max_time) {
  constexpr size_t kBlock = 1024;
  std::array<NodeId, kBlock> nodes;
  std::array<int64_t, kBlock> times;
  std::vector<std::pair<int64_t, NodeId>> found;
  for (uint64_t first = 0; first < size_; first += kBlock) {
    const size_t count = std::min<uint64_t>(kBlock, size_ - first);
    for (size_t i = 0; i < count; ++i) nodes[i] = (*this)[first + i];
    times_.Read({nodes.data(), count}, {times.data(), count});
    if (!times_.status().ok()) return;
    for (size_t i = 0; i < count; ++i) {
      if (times[i] > max_time || directory_.IsDeleted(nodes[i])) continue;
      found.emplace_back(times[i], nodes[i]);
    }
  }
  if (const size_t few = size_ / 16; found.size() > few) {
    std::ranges::nth_element(found,
                             found.begin() + static_cast<ptrdiff_t>(few));
    cutoff_time_ = found[few].first;
    found.resize(few);
  }
  std::ranges::sort(found);
  for (const auto& [time, node] : found) {
    earliest_times_.push_back(time);
    earliest_.push_back(node);
  }
}

}  // namespace aethergraph
