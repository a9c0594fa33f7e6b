#include "engine/memory/numbers.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "engine/base/status.h"
#include "engine/memory/memory.h"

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
          std::span<double> numbers) {
  const std::span<const T> typed = values.As<T>();
  for (const uint64_t index : indexes) Prefetch(&typed[index]);
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = static_cast<double>(typed[indexes.empty() ? i : indexes[i]]);
  }
}

}  // namespace

void ReadNumbers(const Array& values, std::span<const uint64_t> indexes,
                 std::span<double> numbers) {
  // In the order of DType.
  static constexpr std::array kReaders = {
      Read<float>,   Read<_Float16>, Read<BFloat16>, Read<double>,
      Read<int8_t>,  Read<int16_t>,  Read<int32_t>,  Read<int64_t>,
      Read<uint8_t>, Read<uint16_t>, Read<uint32_t>, Read<uint64_t>,
      Read<uint8_t>};
  kReaders[std::to_underlying(values.dtype)](values, indexes, numbers);
}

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
    rounded = static_cast<float>(static_cast<double>(BFloat16{high}));
  } else {
    std::memcpy(out, &rounded, sizeof(rounded));
  }
  if (!std::isinf(rounded) || std::isinf(value)) return absl::OkStatus();
  return Invalid(value, " is too large for ", NameOf(dtype));
}

}  // namespace aethergraph
