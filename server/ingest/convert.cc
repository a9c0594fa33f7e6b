#include "server/ingest/convert.h"

#include <cstring>
#include <utility>
#include <vector>

#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/memory/numbers.h"

namespace aethergraph {
namespace {

bool Holds(DType dtype, Integer value) {
  const size_t bits = dtype == DType::kBool ? 1 : 8 * SizeOf(dtype);
  if (dtype >= DType::kUInt8) return value >> bits == 0;
  return value >> (bits - 1) == (value < 0 ? -1 : 0);
}

absl::Status StoreCell(const Cell& cell, DType dtype, std::byte* out) {
  if (dtype <= DType::kFloat64) {
    AG_ASSIGN_OR_RETURN(const double number, ToDouble(cell));
    if (dtype != DType::kFloat64) return StoreFloat(number, dtype, out);
    std::memcpy(out, &number, sizeof(number));
    return absl::OkStatus();
  }
  AG_ASSIGN_OR_RETURN(const Integer number, ToInteger(cell));
  if (!Holds(dtype, number)) {
    return Invalid(ToText(cell), " cannot be stored as ", NameOf(dtype));
  }
  std::memcpy(out, &number, SizeOf(dtype));
  return absl::OkStatus();
}

std::vector<Cell> CellsOf(const Array& values) {
  const auto cells = [](const auto& numbers) {
    return std::vector<Cell>(numbers.begin(), numbers.end());
  };
  if (values.dtype == DType::kInt64) return cells(values.As<int64_t>());
  if (values.dtype == DType::kUInt64) return cells(values.As<uint64_t>());
  std::vector<double> numbers(values.data.size() / SizeOf(values.dtype));
  ReadNumbers(values, {}, numbers);
  return cells(numbers);
}

}  // namespace

absl::StatusOr<Array> ConvertCells(Cells cells, DType dtype) {
  const size_t size = SizeOf(dtype);
  AG_ASSIGN_OR_RETURN(Buffer data, Allocate(cells.size() * size));
  for (size_t i = 0; i < cells.size(); ++i) {
    AG_RETURN_IF_ERROR(StoreCell(cells[i], dtype, data.data() + i * size));
  }
  return Array{dtype, {cells.size()}, std::move(data)};
}

absl::StatusOr<Array> ConvertRows(const Array& values, uint64_t rows,
                                  const AttributeInfo& attribute) {
  const uint64_t length = attribute.row_bytes() / SizeOf(attribute.dtype);
  const uint64_t given = values.data.size() / SizeOf(values.dtype);
  if (given != rows * length) {
    return Invalid("attribute ", Quote(attribute.name), " needs ", rows, " x ",
                   length, " values, not ", given);
  }
  absl::StatusOr<Array> converted =
      values.dtype == attribute.dtype
          ? values
          : ConvertCells(CellsOf(values), attribute.dtype);
  if (!converted.ok()) {
    return At("attribute " + Quote(attribute.name), converted.status());
  }
  converted->shape = WithRows(rows, attribute.row_shape);
  return converted;
}

}  // namespace aethergraph
