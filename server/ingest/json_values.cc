#include "server/ingest/json_values.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/base/status.h"
#include "engine/import/text/cell.h"
#include "engine/memory/memory.h"
#include "engine/memory/ragged.h"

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

bool IsArrayOfArrays(JsonValue value) {
  return value.is_array() && JsonArray(value).size() > 0 &&
         (*JsonArray(value).begin()).is_array();
}

// Whether the first value at any depth is text. It is nullopt if there is none.
std::optional<bool> StartsWithText(JsonValue value) {
  if (!value.is_array()) return value.is_string();
  for (const JsonValue item : JsonArray(value)) {
    if (const std::optional<bool> text = StartsWithText(item)) return text;
  }
  return std::nullopt;
}

// Reads an array of arrays of numbers, which may differ in length.
absl::StatusOr<Array> ToNumberLists(JsonValue rows) {
  std::vector<Cell> cells;
  std::vector<int64_t> offsets = {0};
  for (const JsonValue row : JsonArray(rows)) {
    if (!row.is_array()) {
      return Invalid("expected a list, not ", TypeNameOf(row));
    }
    AG_RETURN_IF_ERROR(Flatten(row, cells));
    offsets.push_back(std::ssize(cells));
  }
  AG_ASSIGN_OR_RETURN(const Array values, ToArray(cells, TypeFor(cells)));
  return MakeRagged(ListOf(values.dtype), offsets, values.data.bytes());
}

// Reads one text, an array of them, or an array of such arrays.
absl::StatusOr<Array> ToTexts(JsonValue rows) {
  const bool lists = IsArrayOfArrays(rows);
  std::string bytes;
  std::vector<int64_t> offsets = {0};
  const auto add_text = [&](JsonValue text) {
    if (!text.is_string()) {
      return Invalid("expected text, not ", TypeNameOf(text));
    }
    bytes.append(text.get_string().value());
    if (lists) {
      bytes.push_back(kItemEnd);
    } else {
      offsets.push_back(std::ssize(bytes));
    }
    return absl::OkStatus();
  };
  const auto add_list = [&](JsonValue list) {
    if (!list.is_array()) {
      return Invalid("expected a list, not ", TypeNameOf(list));
    }
    for (const JsonValue text : JsonArray(list)) {
      AG_RETURN_IF_ERROR(add_text(text));
    }
    offsets.push_back(std::ssize(bytes));
    return absl::OkStatus();
  };
  if (rows.is_array()) {
    for (const JsonValue row : JsonArray(rows)) {
      AG_RETURN_IF_ERROR(lists ? add_list(row) : add_text(row));
    }
  } else {
    AG_RETURN_IF_ERROR(add_text(rows));
  }
  return MakeRagged(lists ? DType::kTextList : DType::kText, offsets,
                    std::as_bytes(std::span(bytes)));
}

// Reads the rows for `count` ids as numbers, or else as lists of numbers.
absl::StatusOr<Array> ToNumberRows(JsonValue rows, uint64_t count) {
  std::vector<Cell> cells;
  const bool nested = count > 1 && IsArrayOfArrays(rows);
  if (absl::Status status = Flatten(rows, cells); !status.ok()) {
    return nested ? ToNumberLists(rows) : status;
  }
  AG_ASSIGN_OR_RETURN(Array numbers, ToArray(cells, TypeFor(cells)));
  if (nested) numbers.shape = {count, cells.size() / count};
  return numbers;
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

absl::Status AddAttributeOf(const JsonFields& event, std::string_view name,
                            Events& run) {
  AG_ASSIGN_OR_RETURN(
      Array values, ReadField(event, name, [&](JsonValue rows) {
        absl::StatusOr<Array> numbers = ToNumberRows(rows, run.size());
        if (!StartsWithText(rows).value_or(false)) return numbers;
        absl::StatusOr<Array> texts = ToTexts(rows);
        if (!numbers.ok()) return texts;
        if (texts.ok()) {
          run.as_text.push_back({std::string(name), *std::move(texts)});
        }
        return numbers;
      }));
  run.attributes.push_back({std::string(name), std::move(values)});
  return absl::OkStatus();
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
