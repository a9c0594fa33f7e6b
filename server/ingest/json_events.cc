#include "server/ingest/json_events.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"
#include "engine/import/text/cell.h"
#include "engine/memory/memory.h"
#include "nlohmann/json.hpp"

namespace aethergraph {
namespace {

using Json = nlohmann::json;

constexpr int kMaxDepth = 64;

// This runs before the parser, which would take memory for every level.
bool NestsTooDeep(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size() && depth <= kMaxDepth; ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (!quoted && (c == '[' || c == '{')) ++depth;
    if (!quoted && (c == ']' || c == '}')) --depth;
  }
  return depth > kMaxDepth;
}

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

absl::Status Flatten(const Json& value, std::vector<Cell>& cells) {
  if (value.is_array()) {
    std::optional<size_t> length;
    for (const Json& item : value) {
      const size_t before = cells.size();
      AG_RETURN_IF_ERROR(Flatten(item, cells));
      if (length && *length != cells.size() - before) {
        return Invalid("its rows differ in length");
      }
      length = cells.size() - before;
    }
  } else if (value.is_number_unsigned()) {
    cells.emplace_back(value.get<uint64_t>());
  } else if (value.is_number_integer()) {
    cells.emplace_back(value.get<int64_t>());
  } else if (value.is_number_float()) {
    cells.emplace_back(value.get<double>());
  } else if (value.is_boolean()) {
    cells.emplace_back(int64_t{value.get<bool>()});
  } else if (value.is_string()) {
    AG_ASSIGN_OR_RETURN(cells.emplace_back(),
                        NumberIn(value.get_ref<const std::string&>()));
  } else {
    return Invalid("expected a number, not ", value.type_name());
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

// Returns the numbers of the field `name` as a flat array. Ids are int64.
absl::StatusOr<Array> Numbers(const Json& event, const std::string& name,
                              bool are_ids = true) {
  const auto field = event.find(name);
  if (field == event.end()) return Invalid(Quote(name), " is missing");
  std::vector<Cell> cells;
  absl::StatusOr<Array> numbers;
  if (const absl::Status status = Flatten(*field, cells); status.ok()) {
    numbers = ToArray(cells, are_ids ? DType::kInt64 : TypeFor(cells));
  } else {
    numbers = status;
  }
  return numbers.ok() ? numbers : At(Quote(name), numbers.status());
}

absl::StatusOr<Action> ActionOf(const Json& event) {
  const auto op = event.find("op");
  if (op == event.end()) {
    return event.contains("id") && !event.contains("src")
               ? Action::kUpdateFeatures
               : Action::kInsertEdges;
  }
  const std::optional<Action> action = ActionNamed(
      op->is_string() ? absl::AsciiStrToLower(op->get<std::string>()) : "");
  if (action) return *action;
  return Invalid("\"op\" must be one of ",
                 absl::StrJoin(kActions, ", ",
                               [](std::string* out, const ActionInfo& info) {
                                 out->append(info.name);
                               }));
}

absl::StatusOr<std::string> TypeOf(const Json& event) {
  const auto type = event.find("type");
  if (type == event.end()) return "";
  if (type->is_string()) return type->get<std::string>();
  if (type->is_array() && std::ranges::all_of(*type, &Json::is_string)) {
    return absl::StrJoin(type->get<std::vector<std::string>>(), "__");
  }
  return Invalid("\"type\" must be a name, or three for an edge type");
}

// Reads the fields that the action needs, and returns their names.
absl::StatusOr<std::array<std::string_view, 2>> ReadTargets(const Json& event,
                                                            Events& run) {
  using Names = std::array<std::string_view, 2>;
  if (IsOnEdges(run.action)) {
    AG_ASSIGN_OR_RETURN(run.ids, Numbers(event, "src"));
    AG_ASSIGN_OR_RETURN(run.dst, Numbers(event, "dst"));
    if (run.ids.rows() == run.dst.rows()) return Names{"src", "dst"};
    return Invalid("\"src\" and \"dst\" differ in length");
  }
  if (TargetOf(run.action) == ActionTarget::kIds) {
    AG_ASSIGN_OR_RETURN(run.ids, Numbers(event, "id"));
    return Names{"id", "id"};
  }
  AG_ASSIGN_OR_RETURN(const Array count, Numbers(event, "count"));
  if (count.rows() != 1 || count.As<int64_t>()[0] < 0) {
    return Invalid("\"count\" must be one integer of 0 or more");
  }
  run.count = count.As<int64_t>()[0];
  return Names{"count", "count"};
}

absl::StatusOr<Events> ReadEvent(Json& event) {
  if (!event.is_object()) {
    return Invalid("an event is an object, not ", event.type_name());
  }
  std::erase_if(event.get_ref<Json::object_t&>(),
                [](const auto& field) { return field.second.is_null(); });
  Events run = {.floats_from_text = true};
  AG_ASSIGN_OR_RETURN(run.action, ActionOf(event));
  AG_ASSIGN_OR_RETURN(run.type, TypeOf(event));
  AG_ASSIGN_OR_RETURN(const auto targets, ReadTargets(event, run));
  // A feed of changes repeats the whole edge that it deletes.
  if (run.action == Action::kDeleteEdges) return run;
  for (const auto& [name, value] : event.get_ref<const Json::object_t&>()) {
    if (name == "op" || name == "type" ||
        std::ranges::contains(targets, name)) {
      continue;
    }
    if (TargetOf(run.action) == ActionTarget::kCount) {
      return Invalid("unknown field ", Quote(name));
    }
    if (run.ids.rows() > 1 && value.size() != run.ids.rows()) {
      return Invalid(Quote(name), " needs ", run.ids.rows(), " rows, not ",
                     value.size());
    }
    AG_ASSIGN_OR_RETURN(Array values, Numbers(event, name, false));
    run.attributes.push_back({name, std::move(values)});
  }
  return run;
}

}  // namespace

bool LooksLikeJson(std::string_view text) {
  text = absl::StripLeadingAsciiWhitespace(absl::StripPrefix(text, "\ufeff"));
  return text.starts_with('{') || text.starts_with('[');
}

absl::StatusOr<std::vector<Events>> ParseJsonEvents(std::string_view text) {
  if (NestsTooDeep(text)) {
    return Corrupt("JSON may nest at most ", kMaxDepth, " deep");
  }
  Json json;
  try {
    json = Json::parse(text);
  } catch (const Json::exception& error) {
    // The message starts with a code in brackets, and may repeat the input.
    const std::string_view what = error.what();
    return Corrupt("bad JSON: ",
                   Quote(what.substr(what.find("] ") + 2), /*shown=*/160));
  }
  std::vector<Events> runs;
  if (!json.is_array()) {
    AG_ASSIGN_OR_RETURN(runs.emplace_back(), ReadEvent(json));
    return runs;
  }
  for (Json& event : json) {
    absl::StatusOr<Events> run = ReadEvent(event);
    if (!run.ok()) {
      return At(absl::StrCat("part ", runs.size() + 1), run.status());
    }
    runs.push_back(*std::move(run));
  }
  return runs;
}

}  // namespace aethergraph
