#include "engine/import/floats.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "engine/base/memory.h"
#include "engine/base/status.h"
#include "engine/graph/weights.h"

namespace aethergraph {

absl::Status StoreFloat(double value, DType dtype, std::byte* out) {
  auto rounded = static_cast<float>(value);
  if (dtype == DType::kFloat16) {
    const auto half = static_cast<_Float16>(value);
    std::memcpy(out, &half, sizeof(half));
    rounded = static_cast<float>(half);
  } else if (dtype == DType::kBFloat16) {
    const auto bits =
        std::bit_cast<uint32_t>(std::isnan(value) ? NAN : rounded);
    const uint16_t high = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    std::memcpy(out, &high, sizeof(high));
    rounded = std::bit_cast<float>(uint32_t{high} << 16);
  } else {
    std::memcpy(out, &rounded, sizeof(rounded));
  }
  if (!std::isinf(rounded) || std::isinf(value)) return absl::OkStatus();
  return Invalid(value, " is too large for ", NameOf(dtype));
}

absl::StatusOr<Array> ToFloats(const Array& values, DType dtype, Job& job) {
  if (values.dtype == dtype) return values;
  constexpr size_t kStep = 1 << 16;
  const size_t from = SizeOf(values.dtype);
  const size_t to = SizeOf(dtype);
  const size_t count = values.data.size() / from;
  AG_ASSIGN_OR_RETURN(const Buffer floats, Allocate(count * to));
  job.Begin("narrowing", count);
  AG_RETURN_IF_ERROR(
      job.ForEach(RoundUp(count, kStep) / kStep, [&](size_t step) {
        const size_t first = step * kStep;
        std::vector<double> numbers(std::min(kStep, count - first));
        ReadWeights({values.dtype,
                     {numbers.size()},
                     values.data.Slice(first * from, numbers.size() * from)},
                    {}, numbers);
        for (size_t i = first; const double number : numbers) {
          const absl::Status status =
              StoreFloat(number, dtype, floats.data() + i * to);
          if (!status.ok()) {
            return At(absl::StrCat("node ", i * from / values.row_bytes()),
                      status);
          }
          ++i;
        }
        return job.Advance(numbers.size());
      }));
  return Array{dtype, values.shape, floats};
}

}  // namespace aethergraph
