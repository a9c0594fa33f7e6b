#include "engine/graph/derived_index.h"

#include <utility>

#include "engine/base/status.h"
#include "engine/graph/csr_builder.h"
#include "engine/memory/memory.h"
#include "engine/memory/numbers.h"
#include "engine/memory/process_budget.h"

namespace aethergraph {
namespace {

absl::Status SumWeights(const Array& weights, const PublicEdgeIds& public_ids,
                        DerivedIndex& index, Job& job) {
  const Csr& csr = index.csr;
  AG_ASSIGN_OR_RETURN(index.weight_sums,
                      AllocateFor<uint64_t>(csr.num_edges() + 1));
  AG_ASSIGN_OR_RETURN(index.weight_scales,
                      AllocateFor<WeightScale>(csr.num_rows()));
  std::vector<uint64_t> ids;
  std::vector<double> values;
  for (uint64_t node = 0; node < csr.num_rows(); ++node) {
    if (node % 4096 == 0) AG_RETURN_IF_ERROR(job.Advance(0));
    AG_ASSIGN_OR_RETURN(const Row row, csr.RowOf(node));
    ids.resize(row.degree);
    values.resize(row.degree);
    for (size_t i = 0; i < ids.size(); ++i) ids[i] = csr.EdgeId(row.first + i);
    ReadNumbers(weights, ids, values);
    AG_RETURN_IF_ERROR(CheckWeights(
        values, "edge", [&](size_t i) { return public_ids.Of(ids[i]); }));
    const WeightScale scale = WeightScale::Of(values);
    index.weight_scales.As<WeightScale>()[node] = scale;
    scale.Sum(values, &index.weight_sums.As<uint64_t>()[row.first]);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<DerivedIndex> DerivedIndex::Build(const Source& source,
                                                 Job& job) {
  AG_RETURN_IF_ERROR(CheckRoomToRead(
      (source.times.empty() ? 0 : MemoryToSort(source.csr, /*by_time=*/true)) +
      (source.weights ? source.csr.num_edges() * sizeof(uint64_t) : 0)));
  DerivedIndex index = {
      .csr = source.csr,
      .stale = std::make_shared<StaleRows>(source.csr.num_rows())};
  if (source.times.empty()) {
    AG_RETURN_IF_ERROR(source.csr.CheckAll());
  } else {
    const TimeKeys keys = {source.times.As<int64_t>(), source.of_neighbors};
    AG_ASSIGN_OR_RETURN(index.csr, SortRows(source.csr, keys, job));
  }
  if (source.weights) {
    AG_RETURN_IF_ERROR(
        SumWeights(*source.weights, source.public_ids, index, job));
  }
  return index;
}

Lazy<DerivedIndex>& DerivedIndexes::Use(const EdgeOrder& order) {
  Entry* entry = Find(order);
  if (entry == nullptr) {
    const MutexLock lock(ForkSafeMutex<DerivedIndexes>());
    if (entry = Find(order); entry == nullptr) {
      entries_ = std::make_unique<Entry>(order, std::move(entries_));
      newest_.store(entry = entries_.get(), std::memory_order_release);
    }
  }
  // Readers share this cache line, so it is written only once.
  if (!entry->used) entry->used = true;
  return entry->index;
}

std::vector<EdgeOrder> DerivedIndexes::Used() const {
  std::vector<EdgeOrder> orders;
  for (Entry* entry = newest_; entry != nullptr; entry = entry->older.get()) {
    if (entry->used) orders.push_back(entry->order);
  }
  return orders;
}

void DerivedIndexes::ForgetUses() {
  for (Entry* entry = newest_; entry != nullptr; entry = entry->older.get()) {
    entry->used = false;
  }
}

DerivedIndexes::Entry* DerivedIndexes::Find(const EdgeOrder& order) const {
  Entry* entry = newest_.load(std::memory_order_acquire);
  while (entry != nullptr && entry->order != order) entry = entry->older.get();
  return entry;
}

}  // namespace aethergraph
