#include "engine/memory/q8.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <format>
#include <limits>

#include "engine/base/isa.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/memory/stream_copy.h"

// A fused multiply-add would round once instead of twice.
#pragma clang fp contract(off)

namespace aethergraph {
namespace {

struct Trailer {
  float scale = 0;
  float offset = 0;
};
static_assert(sizeof(Trailer) == kQ8TrailerBytes);

constexpr float kLargestCode = 255;

[[gnu::always_inline]] inline Trailer TrailerOf(const std::byte* row,
                                                size_t length) {
  Trailer trailer;
  std::memcpy(&trailer, row + length, sizeof(trailer));
  return trailer;
}

// Decodes `count` codes. The last few are decoded with some before them again,
// which is faster than a scalar loop.
[[gnu::always_inline]] inline void Decode(const std::byte* codes, size_t count,
                                          Trailer trailer, float* values) {
  constexpr size_t kLanes = 16;
  for (size_t i = 0; count < kLanes && i < count; ++i) {
    values[i] = static_cast<float>(codes[i]) * trailer.scale + trailer.offset;
  }
  for (size_t i = 0; count >= kLanes && i < count; i += kLanes) {
    const size_t first = std::min(i, count - kLanes);
    Vector<uint8_t, kLanes> narrow;
    std::memcpy(&narrow, codes + first, kLanes);
    const Vector<float, kLanes> wide =
        __builtin_convertvector(narrow, Vector<float, kLanes>) * trailer.scale +
        trailer.offset;
    std::memcpy(values + first, &wide, sizeof(wide));
  }
}

// Returns the trailer for values that are not all NaN.
absl::StatusOr<Trailer> ChooseTrailer(std::span<const float> values) {
  const auto bad = std::ranges::find_if_not(
      values, [](float value) { return std::isfinite(value); });
  if (bad != values.end()) {
    return Invalid(std::format("{}", *bad), " cannot be stored as q8");
  }
  float least = values[0];
  float greatest = values[0];
  for (const float value : values) {
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }
  Trailer trailer = {(greatest - least) / kLargestCode, least};
  // A denormal scale has so few bits that rounding it down could leave the
  // greatest value without a code.
  if (greatest > least && trailer.scale < std::numeric_limits<float>::min()) {
    trailer.scale += std::numeric_limits<float>::denorm_min();
  }
  if (std::isfinite(kLargestCode * trailer.scale + least)) return trailer;
  return Invalid(std::format("values from {} to {} are too far apart for q8",
                             least, greatest));
}

}  // namespace

absl::Status QuantizeRow(std::span<const float> values, std::byte* row) {
  Trailer trailer = {0, NAN};
  if (!std::ranges::all_of(values, [](float v) { return std::isnan(v); })) {
    AG_ASSIGN_OR_RETURN(trailer, ChooseTrailer(values));
  }
  if (trailer.scale == 0) {
    std::fill_n(row, values.size(), std::byte{0});
  } else {
    Vectorized([=](auto) {
      for (size_t i = 0; i < values.size(); ++i) {
        const float code =
            std::nearbyint((values[i] - trailer.offset) / trailer.scale);
        row[i] = static_cast<std::byte>(std::min(code, kLargestCode));
      }
    });
  }
  std::memcpy(row + values.size(), &trailer, sizeof(trailer));
  return absl::OkStatus();
}

void DequantizeRow(const std::byte* row, std::span<float> values) {
  Decode(row, values.size(), TrailerOf(row, values.size()), values.data());
}

absl::StatusOr<Array> Quantize(const Array& matrix) {
  AG_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(DType::kQ8, matrix.shape));
  AG_ASSIGN_OR_RETURN(const Buffer data, Allocate(size));
  const size_t length = matrix.shape[1];
  for (size_t i = 0; i < matrix.rows(); ++i) {
    const absl::Status status =
        QuantizeRow(matrix.As<float>().subspan(i * length, length),
                    data.data() + i * (length + kQ8TrailerBytes));
    if (!status.ok()) return At(absl::StrCat("row ", i), status);
  }
  return Array{DType::kQ8, matrix.shape, data};
}

absl::StatusOr<Array> Dequantize(const Array& matrix, BlockPool* pool) {
  AG_ASSIGN_OR_RETURN(const uint64_t size,
                      ByteSize(DType::kFloat32, matrix.shape));
  AG_ASSIGN_OR_RETURN(const Buffer data,
                      pool != nullptr ? pool->Allocate(size) : Allocate(size));
  const std::span<const std::byte> rows = matrix.data.bytes();
  const size_t length = matrix.shape[1];
  const size_t row_bytes = length + kQ8TrailerBytes;
  Vectorized([=, out = data.bytes()](auto width) {
    // Values are decoded into the cache a piece at a time, and streamed out
    // from there.
    alignas(kCacheLine) std::array<float, 1024> piece;
    StreamWriter<width()> writer(out);
    size_t filled = 0;
    const auto flush = [&] [[gnu::always_inline]] {
      const auto* const bytes = reinterpret_cast<std::byte*>(piece.data());
      writer.Append(bytes, std::exchange(filled, 0) * sizeof(float), bytes);
    };
    for (size_t at = 0; at < rows.size(); at += row_bytes) {
      const Trailer trailer = TrailerOf(&rows[at], length);
      for (size_t done = 0; done < length; done += piece.size()) {
        const size_t count = std::min(piece.size(), length - done);
        if (filled + count > piece.size()) flush();
        Decode(&rows[at + done], count, trailer, &piece[filled]);
        filled += count;
      }
    }
    if (filled > 0) flush();
  });
  return Array{DType::kFloat32, matrix.shape, data};
}

}  // namespace aethergraph
