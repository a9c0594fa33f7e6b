#include "server/ingest/json_values.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/status.h"
#include "engine/import/text/cell.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

// JavaScript and Protobuf write 64-bit integers as text, and databases
// decimals.
absl::StatusOr<Cell> NumberIn(std::string_view text) {
  if (const absl::StatusOr<Integer> whole = ToInteger(text); whole.ok()) {
    return *whole < 0 ? Cell(static_cast<int64_t>(*whole))
                      : Cell(static_cast<uint64_t>(*whole));
  }
  if (!IsNumber(text)) return Invalid(Quote(text), " is not a number");
  AG_ASSIGN_OR_RETURN(const double number, ToDouble(text));
  return number;
}

absl::Status Flatten(JsonValue value, std::vector<Cell>& cells) {
  if (value.is_array()) {
    std::optional<size_t> length;
    for (const JsonValue item : JsonArray(value)) {
      const size_t before = cells.size();
      AG_RETURN_IF_ERROR(Flatten(item, cells));
      if (length && *length != cells.size() - before) {
        return Invalid("its rows differ in length");
      }
      length = cells.size() - before;
    }
  } else if (value.is_int64()) {
    cells.emplace_back(static_cast<int64_t>(value));
  } else if (value.is_uint64()) {
    cells.emplace_back(static_cast<uint64_t>(value));
  } else if (value.is_double()) {
    cells.emplace_back(static_cast<double>(value));
  } else if (value.is_bigint()) {
    AG_ASSIGN_OR_RETURN(const double number,
                        ToDouble(value.get_bigint().value()));
    if (std::isinf(number)) return Invalid("number overflow");
    cells.emplace_back(number);
  } else if (value.is_bool()) {
    cells.emplace_back(int64_t{static_cast<bool>(value)});
  } else if (value.is_string()) {
    AG_ASSIGN_OR_RETURN(cells.emplace_back(),
                        NumberIn(value.get_string().value()));
  } else {
    return Invalid("expected a number, not ", TypeNameOf(value));
  }
  return absl::OkStatus();
}

// Returns the element type that holds all the cells exactly, if there is one.
DType TypeFor(std::span<const Cell> cells) {
  bool negative = false;
  bool large = false;
  for (const Cell& cell : cells) {
    if (std::holds_alternative<double>(cell)) return DType::kFloat64;
    const auto* const number = std::get_if<uint64_t>(&cell);
    negative |= number == nullptr && std::get<int64_t>(cell) < 0;
    large |= number != nullptr && *number > INT64_MAX;
  }
  if (!large) return DType::kInt64;
  return negative ? DType::kFloat64 : DType::kUInt64;
}

// Returns the cells as a flat array of float64, int64 or uint64.
absl::StatusOr<Array> ToArray(Cells cells, DType dtype) {
  AG_ASSIGN_OR_RETURN(const Buffer data, AllocateFor<int64_t>(cells.size()));
  for (size_t i = 0; i < cells.size(); ++i) {
    if (dtype == DType::kFloat64) {
      AG_ASSIGN_OR_RETURN(data.As<double>()[i], ToDouble(cells[i]));
      continue;
    }
    AG_ASSIGN_OR_RETURN(const Integer number, ToInteger(cells[i]));
    if (dtype == DType::kInt64 && number > INT64_MAX) {
      return Invalid(ToText(cells[i]), " cannot be stored as int64");
    }
    data.As<uint64_t>()[i] = static_cast<uint64_t>(number);
  }
  return Array{dtype, {cells.size()}, data};
}

// Returns `read(value of the field)`, with the field's name in any error.
template <class Read>
std::invoke_result_t<Read, JsonValue> ReadField(const JsonFields& event,
                                                std::string_view name,
                                                const Read& read) {
  const std::optional<JsonValue> field = event.Find(name);
  if (!field) return Invalid(Quote(name), " is missing");
  auto result = read(*field);
  if (result.ok()) return result;
  return At(Quote(name), result.status());
}

// Returns the value if it is a number that int64 holds exactly.
std::optional<int64_t> ExactInteger(JsonValue value) {
  if (value.is_int64()) return static_cast<int64_t>(value);
  double number = 0;
  if (value.get(number) != simdjson::SUCCESS || std::abs(number) >= 0x1p53 ||
      number != std::trunc(number)) {
    return std::nullopt;
  }
  return static_cast<int64_t>(number);
}

absl::StatusOr<std::string> IdAsText(JsonValue value) {
  if (value.is_string()) return std::string(value.get_string().value());
  if (value.is_uint64()) return absl::StrCat(static_cast<uint64_t>(value));
  if (const std::optional<int64_t> number = ExactInteger(value)) {
    return absl::StrCat(*number);
  }
  std::string shown(TypeNameOf(value));
  if (value.is_double()) shown = std::format("{}", static_cast<double>(value));
  if (value.is_bigint()) shown = "one beyond 64 bits";
  return Invalid("an external id is text or an exact integer, not ", shown);
}

absl::StatusOr<External> ToExternal(std::span<const JsonValue> values,
                                    bool create) {
  std::vector<int64_t> numbers;
  for (const JsonValue value : values) {
    if (const auto number = ExactInteger(value)) numbers.push_back(*number);
  }
  if (numbers.size() == values.size()) {
    return External::Numbers(numbers, create);
  }
  std::vector<std::string> texts;
  for (const JsonValue value : values) {
    AG_ASSIGN_OR_RETURN(texts.emplace_back(), IdAsText(value));
  }
  return External::Texts(
      std::vector<std::string_view>(texts.begin(), texts.end()), create);
}

}  // namespace

absl::StatusOr<Array> IntegersIn(const JsonFields& event,
                                 std::string_view name) {
  return ReadField(event, name, [](JsonValue value) -> absl::StatusOr<Array> {
    std::vector<Cell> cells;
    AG_RETURN_IF_ERROR(Flatten(value, cells));
    return ToArray(cells, DType::kInt64);
  });
}

absl::StatusOr<Array> NumbersIn(const JsonFields& event,
                                std::string_view name) {
  return ReadField(event, name, [](JsonValue value) -> absl::StatusOr<Array> {
    std::vector<Cell> cells;
    AG_RETURN_IF_ERROR(Flatten(value, cells));
    return ToArray(cells, TypeFor(cells));
  });
}

absl::StatusOr<External> ExternalIdsIn(const JsonFields& event,
                                       std::string_view name, bool create) {
  return ReadField(event, name, [&](JsonValue value) {
    if (!value.is_array()) return ToExternal({&value, 1}, create);
    std::vector<JsonValue> items;
    for (const JsonValue item : JsonArray(value)) items.push_back(item);
    return ToExternal(items, create);
  });
}

}  // namespace aethergraph
