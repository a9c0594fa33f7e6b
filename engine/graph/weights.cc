#include "engine/graph/weights.h"

#include <algorithm>
#include <cmath>

#include "engine/base/status.h"

namespace aethergraph {
absl::Status CheckWeights(std::span<const double> weights,
                          std::string_view owner, IdOfWeight id_of) {
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!std::isfinite(weights[i]) || weights[i] < 0) {
      return Invalid(owner, " ", id_of(i), " has the weight ", weights[i],
                     ", which is not a finite number of 0 or more");
    }
  }
  return absl::OkStatus();
}

absl::Status SumWeights(std::span<const double> weights, std::string_view owner,
                        IdOfWeight id_of, uint64_t* sums) {
  AG_RETURN_IF_ERROR(CheckWeights(weights, owner, id_of));
  const double largest = weights.empty() ? 0 : std::ranges::max(weights);
  const double scale = 0x1p62 / static_cast<double>(weights.size() + 1);
  for (size_t i = 0; i < weights.size(); ++i) {
    const double share =
        weights[i] > 0 ? std::max(1.0, weights[i] / largest * scale) : 0;
    sums[i + 1] = sums[i] + static_cast<int64_t>(share);
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
