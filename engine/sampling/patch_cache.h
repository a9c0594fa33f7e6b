// Keeps the patched rows that took longest to make, for as long as a sampler
// reads the same epoch. A hub is in nearly every batch, and often many times in
// one. After the first, a draw from it takes logarithmic time.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_PATCH_CACHE_H_
#define AETHERGRAPH_ENGINE_SAMPLING_PATCH_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "engine/graph/derived_index.h"
#include "engine/sampling/patched_rows.h"

namespace aethergraph {

// Only one thread at a time may use it.
class PatchCache {
 public:
  // A row with fewer runs is patched about as fast as it is looked up.
  static constexpr size_t kMinRuns = 256;
  // The most runs that are kept in all, which take 40 MiB.
  static constexpr size_t kMaxRuns = size_t{1} << 20;

  // Forgets the rows of any other epoch. The rows that Find returns are valid
  // until the next call.
  void StartBlock(uint64_t epoch);

  // Returns the node's patched row of `index`, or null.
  const PatchedRow* Find(const DerivedIndex& index, NodeId node) const;

  // Keeps a copy of the row, if it has many runs and there is room for them.
  void Offer(const DerivedIndex& index, NodeId node, const PatchedRow& row);

 private:
  struct Entry {
    // A part of the index. It keeps the address in the key from being reused
    // by another index, without keeping this one alive.
    std::weak_ptr<StaleRows> owner;
    std::vector<PatchedRow::Run> runs;
    PatchedRow row;
  };

  uint64_t epoch_ = 0;
  size_t runs_ = 0;
  std::map<std::pair<NodeId, const StaleRows*>, Entry> entries_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_PATCH_CACHE_H_
