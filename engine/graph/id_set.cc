#include "engine/graph/id_set.h"

#include <vector>

namespace aethergraph {
namespace {

constexpr uint64_t kWordBits = 32;

}  // namespace

bool IdSet::Contains(const Arena& arena, uint64_t id) const {
  return (words_.Get(arena, id / kWordBits) >> id % kWordBits & 1) != 0;
}

void IdSet::Add(Arena& arena, std::span<const uint64_t> ids) {
  std::vector<NodeId> indexes;
  std::vector<Handle> words;
  for (const uint64_t id : ids) {
    if (indexes.empty() || indexes.back() != id / kWordBits) {
      indexes.push_back(id / kWordBits);
      words.push_back(words_.Get(arena, indexes.back()));
    }
    words.back() |= Handle{1} << id % kWordBits;
  }
  words_ = words_.With(arena, indexes, words.data());
}

}  // namespace aethergraph
