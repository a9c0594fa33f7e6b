#include "engine/graph/weights.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/base/memory.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

struct BFloat16 {
  explicit operator double() const {
    return std::bit_cast<float>(uint32_t{bits} << 16);
  }
  uint16_t bits;
};

template <class T>
void Read(const Array& values, std::span<const uint64_t> indexes,
          std::span<double> weights) {
  const std::span<const T> typed = values.As<T>();
  for (const uint64_t index : indexes) Prefetch(&typed[index]);
  for (size_t i = 0; i < weights.size(); ++i) {
    weights[i] = static_cast<double>(typed[indexes.empty() ? i : indexes[i]]);
  }
}

}  // namespace

void ReadWeights(const Array& values, std::span<const uint64_t> indexes,
                 std::span<double> weights) {
  // In the order of DType.
  static constexpr std::array kReaders = {
      Read<float>,   Read<_Float16>, Read<BFloat16>, Read<double>,
      Read<int8_t>,  Read<int16_t>,  Read<int32_t>,  Read<int64_t>,
      Read<uint8_t>, Read<uint16_t>, Read<uint32_t>, Read<uint64_t>,
      Read<uint8_t>};
  kReaders[std::to_underlying(values.dtype)](values, indexes, weights);
}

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
