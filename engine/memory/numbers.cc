#include "engine/memory/numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstring>
#include <format>
#include <limits>
#include <utility>
#include <vector>

#include "engine/base/isa.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/memory/q8.h"
#include "engine/memory/ragged.h"

namespace aethergraph {
namespace {

struct BFloat16 {
  BFloat16() = default;
  // Rounds to the nearest value, and ties to even.
  explicit BFloat16(double value) {
    const auto wide = std::bit_cast<uint32_t>(
        std::isnan(value) ? NAN : static_cast<float>(value));
    bits = (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
  explicit operator float() const {
    return std::bit_cast<float>(uint32_t{bits} << 16);
  }

  uint16_t bits = 0;
};

// Calls `use` with a value of the C++ type that holds an element of `dtype`.
auto WithElementType(DType dtype, const auto& use) {
  // NOLINTBEGIN(bugprone-branch-clone): the branches differ in type.
  switch (dtype) {
      // clang-format off
    case DType::kFloat32: return use(float{});
    case DType::kFloat16: return use(_Float16{});
    case DType::kBFloat16: return use(BFloat16{});
    case DType::kFloat64: return use(double{});
    case DType::kInt8: return use(int8_t{});
    case DType::kInt16: return use(int16_t{});
    case DType::kInt32: return use(int32_t{});
    case DType::kInt64: return use(int64_t{});
    case DType::kUInt8: case DType::kBool: return use(uint8_t{});
    case DType::kUInt16: return use(uint16_t{});
    case DType::kUInt32: return use(uint32_t{});
    case DType::kUInt64: return use(uint64_t{});
    default: break;  // The values of the others can only be read by the row.
      // clang-format on
  }
  // NOLINTEND(bugprone-branch-clone)
  std::unreachable();
}

// Widens a 16-bit float, exactly, to a type that has the usual arithmetic.
template <class T>
auto Widen(T value) {
  if constexpr (std::integral<T> || std::same_as<T, double>) {
    return value;
  } else {
    return static_cast<float>(value);
  }
}

// Narrows to a float whose last bit is set if any bits were lost. Rounding that
// to float16, which processors can do, gives the same as rounding `value`
// itself.
float RoundToOdd(double value) {
  const auto nearest = static_cast<float>(value);
  const auto bits = std::bit_cast<uint32_t>(nearest);
  const uint32_t toward_zero =
      bits - (std::abs(nearest) > std::abs(value) ? 1 : 0);
  return std::bit_cast<float>(nearest == value ? bits : toward_zero | 1);
}

// Stores `value` in `out`, and returns whether the rules allow it.
template <class From, class To>
bool Store(From value, To& out) {
  if constexpr (!std::integral<To>) {
    if constexpr (std::same_as<From, double> && std::same_as<To, _Float16>) {
      out = static_cast<To>(RoundToOdd(value));
    } else {
      out = static_cast<To>(value);
    }
    return !std::isinf(Widen(out)) || std::isinf(value);
  } else if constexpr (std::integral<From>) {
    out = static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse)
    return std::in_range<To>(value);
  } else {
    // Both bounds are zero or a power of two, so a float holds them exactly.
    using Limits = std::numeric_limits<To>;
    constexpr From kLeast = Limits::min();
    constexpr From kBound = From{2} * (To{1} << (Limits::digits - 1));
    out = value >= kLeast && value < kBound ? static_cast<To>(value) : 0;
    return static_cast<From>(out) == value;
  }
}

absl::Status DoesNotFit(auto value, DType dtype) {
  return Invalid(
      std::format("{}", value),
      IsFloat(dtype) ? " is too large for " : " cannot be stored as ",
      NameOf(dtype));
}

template <class From, class To>
absl::Status Convert(std::span<const From> values, DType dtype, To* out) {
  const auto store = [=](size_t i) {
    const bool fits = Store(Widen(values[i]), out[i]);
    if constexpr (std::same_as<To, uint8_t>) {
      return fits && (dtype != DType::kBool || out[i] <= 1);
    }
    return fits;
  };
  // This loop has no early exit, so that the compiler can vectorize it.
  const auto store_all = [=](auto...) {
    uint32_t misfits = 0;
    for (size_t i = 0; i < values.size(); ++i) misfits |= store(i) ? 0 : 1;
    return misfits == 0;
  };
  // The common conversions get the widest instructions, which round to float16
  // in hardware.
  if constexpr (std::floating_point<From> && !std::integral<To>) {
    if (Vectorized(store_all)) return absl::OkStatus();
  } else {
    if (store_all()) return absl::OkStatus();
  }
  // The search is bounded, since another thread may be changing the values.
  size_t bad = 0;
  while (bad + 1 < values.size() && store(bad)) ++bad;
  return DoesNotFit(Widen(values[bad]), dtype);
}

// Returns whether the sum fits. If not, `sum` is left as it was.
template <class T>
bool Add(T addend, DType dtype, T& sum) {
  T result = {};
  if constexpr (std::integral<T>) {
    if (__builtin_add_overflow(sum, addend, &result) ||
        (dtype == DType::kBool && result > 1)) {
      return false;
    }
  } else {
    Store(Widen(sum) + Widen(addend), result);
    if (std::isinf(Widen(result)) && !std::isinf(Widen(sum)) &&
        !std::isinf(Widen(addend))) {
      return false;
    }
  }
  sum = result;
  return true;
}

// ConvertNumbers, where at least one of the two types is ragged.
absl::StatusOr<Array> ConvertLists(const Array& lists, DType dtype) {
  AG_RETURN_IF_ERROR(CheckDataSize(lists));
  const bool dense = !IsRagged(lists.dtype);
  const bool from_lists =
      lists.shape.size() == 2 && lists.dtype != DType::kText;
  const bool to_lists = IsRagged(dtype) && dtype != DType::kText;
  // Where there are no values, their type does not matter.
  if (IsRagged(dtype) &&
      (lists.rows() == 0 || (from_lists && to_lists && lists.shape[1] == 0))) {
    return AllocateRagged(dtype, lists.rows(), 0);
  }
  if (!from_lists || !to_lists || HoldsText(lists.dtype) || HoldsText(dtype)) {
    return Invalid(
        NameOf(lists.dtype),
        dense && !from_lists && to_lists ? " without a list for each row" : "",
        " cannot be stored as ", NameOf(dtype));
  }
  AG_ASSIGN_OR_RETURN(
      const Array values,
      ConvertNumbers(dense ? lists : ValuesOf(lists), ElementOf(dtype)));
  if (!dense) return MakeRagged(dtype, OffsetsOf(lists), values.data.bytes());
  return PackRows(dtype, values.rows(),
                  [&](uint64_t first, std::span<RowSpan> rows) {
                    for (RowSpan& row : rows) {
                      AG_ASSIGN_OR_RETURN(row, RowAt(values, first++));
                    }
                    return absl::OkStatus();
                  });
}

absl::Status AddQ8Row(std::span<const std::byte> addend,
                      std::span<std::byte> sum) {
  std::vector<float> added(sum.size() - kQ8TrailerBytes);
  std::vector<float> total(added.size());
  DequantizeRow(addend.data(), added);
  DequantizeRow(sum.data(), total);
  for (size_t i = 0; i < total.size(); ++i) total[i] += added[i];
  return QuantizeRow(total, sum.data());
}

}  // namespace

absl::Status AddNumbers(DType dtype, std::span<const std::byte> addend,
                        std::span<std::byte> sum) {
  if (dtype == DType::kQ8) return AddQ8Row(addend, sum);
  return WithElementType(dtype, [&]<class T>(T) {
    const auto* const added = reinterpret_cast<const T*>(addend.data());
    auto* const total = reinterpret_cast<T*>(sum.data());
    for (size_t i = 0; i < sum.size() / sizeof(T); ++i) {
      if (Add(added[i], dtype, total[i])) continue;
      return Invalid(std::format("{} + {}", Widen(total[i]), Widen(added[i])),
                     " does not fit in ", NameOf(dtype));
    }
    return absl::OkStatus();
  });
}

void ReadNumbers(const Array& values, std::span<const uint64_t> indexes,
                 std::span<double> numbers) {
  WithElementType(values.dtype, [&]<class T>(T) {
    const std::span<const T> typed = values.As<T>();
    for (const uint64_t index : indexes) Prefetch(&typed[index]);
    for (size_t i = 0; i < numbers.size(); ++i) {
      numbers[i] =
          static_cast<double>(Widen(typed[indexes.empty() ? i : indexes[i]]));
    }
  });
}

absl::StatusOr<Array> ConvertNumbers(const Array& values, DType dtype) {
  if (values.dtype == dtype) return values;
  if (IsRagged(values.dtype) || IsRagged(dtype)) {
    return ConvertLists(values, dtype);
  }
  if (values.dtype == DType::kQ8 || dtype == DType::kQ8) {
    AG_RETURN_IF_ERROR(CheckDataSize(values));
    AG_ASSIGN_OR_RETURN(const Array floats,
                        dtype == DType::kQ8
                            ? ConvertNumbers(values, DType::kFloat32)
                            : Dequantize(values));
    return dtype == DType::kQ8 ? Quantize(floats)
                               : ConvertNumbers(floats, dtype);
  }
  const size_t count = values.data.size() / SizeOf(values.dtype);
  AG_ASSIGN_OR_RETURN(Buffer data, Allocate(count * SizeOf(dtype)));
  AG_RETURN_IF_ERROR(WithElementType(values.dtype, [&]<class From>(From) {
    return WithElementType(dtype, [&]<class To>(To) {
      return Convert<From>(values.As<From>(), dtype, data.As<To>().data());
    });
  }));
  return Array{dtype, values.shape, std::move(data)};
}

absl::Status StoreFloat(double value, DType dtype, std::byte* out) {
  const auto store = [&](auto rounded) {
    const bool fits = Store(value, rounded);
    std::memcpy(out, &rounded, sizeof(rounded));
    return fits ? absl::OkStatus() : DoesNotFit(value, dtype);
  };
  if (dtype == DType::kFloat16) return store(_Float16{});
  return dtype == DType::kBFloat16 ? store(BFloat16{}) : store(float{});
}

}  // namespace aethergraph
