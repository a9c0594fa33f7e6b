#include "engine/sampling/hop_writer.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "engine/base/status.h"

namespace aethergraph {

absl::StatusOr<HopWriter> HopWriter::Add(const Snapshot& snapshot,
                                         uint32_t edge_type, size_t hop,
                                         uint64_t size, BatchBuilder& batch,
                                         HopEntries* reached) {
  Tables tables;
  for (size_t i = 0; const std::string_view name : kTemporalTables) {
    AG_ASSIGN_OR_RETURN(const Buffer table, batch.Add({Kind::kEdge, edge_type},
                                                      absl::StrCat(name, hop),
                                                      DType::kInt64, {size}));
    tables[i++] = table.As<int64_t>().data();
  }
  return HopWriter(tables, snapshot.public_ids(edge_type), reached);
}

void HopWriter::PadUpTo(uint64_t place) {
  const auto [nodes, times, ids] = tables_;
  std::fill(nodes + written_, nodes + place, -1);
  std::fill(times + written_, times + place, 0);
  std::fill(ids + written_, ids + place, -1);
  written_ = place;
}

}  // namespace aethergraph
