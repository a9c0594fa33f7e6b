#include "engine/graph/derived_index.h"

#include <utility>
#include <vector>

#include "engine/base/status.h"
#include "engine/graph/csr_builder.h"
#include "engine/graph/weights.h"
#include "engine/memory/memory.h"
#include "engine/memory/numbers.h"

namespace aethergraph {

absl::StatusOr<DerivedIndex> DerivedIndex::Build(
    const Csr& csr, const TimeKeys& times, const Array* weights,
    const PublicEdgeIds& public_ids) {
  DerivedIndex index = {.csr = csr};
  if (times.values.empty()) {
    AG_RETURN_IF_ERROR(csr.CheckAll());
  } else {
    AG_ASSIGN_OR_RETURN(index.csr, SortRows(csr, times));
  }
  if (weights == nullptr) return index;

  AG_ASSIGN_OR_RETURN(index.weight_sums,
                      AllocateFor<uint64_t>(csr.num_edges() + 1));
  std::vector<uint64_t> ids;
  std::vector<double> values;
  for (uint64_t node = 0; node < csr.num_rows(); ++node) {
    AG_ASSIGN_OR_RETURN(const Row row, csr.RowOf(node));
    ids.resize(row.degree);
    values.resize(row.degree);
    for (size_t i = 0; i < ids.size(); ++i) {
      ids[i] = index.csr.EdgeId(row.first + i);
    }
    ReadNumbers(*weights, ids, values);
    AG_RETURN_IF_ERROR(SumWeights(
        values, "edge", [&](size_t i) { return public_ids.Of(ids[i]); },
        &index.weight_sums.As<uint64_t>()[row.first]));
  }
  return index;
}

absl::StatusOr<const DerivedIndex*> DerivedIndexes::Get(
    const EdgeOrder& order,
    absl::FunctionRef<absl::StatusOr<DerivedIndex>()> build) {
  const Entry* entry = Find(order);
  if (entry == nullptr) {
    const MutexLock lock(ForkSafeMutex<DerivedIndexes>());
    if (entry = Find(order); entry == nullptr) {
      absl::StatusOr<DerivedIndex> index = build();
      // Invalid data would fail again, but a lack of memory may pass, so that
      // error is not cached.
      if (absl::IsResourceExhausted(index.status())) return index.status();
      entries_ = std::make_unique<const Entry>(order, std::move(index),
                                               std::move(entries_));
      newest_.store(entry = entries_.get(), std::memory_order_release);
    }
  }
  AG_RETURN_IF_ERROR(entry->index.status());
  return &*entry->index;
}

const DerivedIndexes::Entry* DerivedIndexes::Find(
    const EdgeOrder& order) const {
  const Entry* entry = newest_.load(std::memory_order_acquire);
  while (entry != nullptr && entry->order != order) entry = entry->older.get();
  return entry;
}

}  // namespace aethergraph
