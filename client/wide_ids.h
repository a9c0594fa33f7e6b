#ifndef AETHERGRAPH_CLIENT_WIDE_IDS_H_
#define AETHERGRAPH_CLIENT_WIDE_IDS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/status.h"
#include "engine/memory/array.h"

namespace aethergraph {

// Returns a sample's ids as int64, for looking up their rows. If they are
// int32, the result is a copy in `storage`.
inline absl::StatusOr<std::span<const int64_t>> WideIds(
    const Array& ids, std::vector<int64_t>& storage) {
  if (ids.dtype == DType::kInt64) return ids.As<const int64_t>();
  if (ids.dtype != DType::kInt32) {
    return Corrupt("a sample has ids of the type ", NameOf(ids.dtype));
  }
  const std::span<const int32_t> narrow = ids.As<const int32_t>();
  storage.assign(narrow.begin(), narrow.end());
  return std::span<const int64_t>(storage);
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_WIDE_IDS_H_
