#include "server/ingest/json_run.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

using simdjson::dom::element_type;

// Starting a run takes time in the square of this.
constexpr size_t kMaxFields = 32;

bool IsLarge(int64_t number) {
  return number <= -(int64_t{1} << 53) || number >= int64_t{1} << 53;
}

int64_t BitsOf(double number) { return std::bit_cast<int64_t>(number); }

// Compares the values that "op", "type", "ids" and "create" can have.
bool AreSameWords(JsonValue a, JsonValue b) {
  if (a.type() != b.type()) return false;
  switch (a.type()) {
    case element_type::STRING:
      return a.get_string().value() == b.get_string().value();
    case element_type::BOOL:
      return static_cast<bool>(a) == static_cast<bool>(b);
    case element_type::ARRAY: {
      const JsonArray left(a);
      const JsonArray right(b);
      return left.size() == right.size() &&
             std::equal(left.begin(), left.end(), right.begin(), AreSameWords);
    }
    default:
      return a.is_null();
  }
}

}  // namespace

bool JsonRun::Column::Takes(JsonValue value) const {
  switch (kind) {
    case Kind::kConstant:
      return AreSameWords(first, value);
    case Kind::kNumberIds:
      return value.type() == element_type::INT64;
    case Kind::kTextIds:
      return value.is_string();
    case Kind::kAttribute:
      if (value.type() == element_type::DOUBLE) return !has_large_integer;
      return value.type() == element_type::INT64 &&
             !(floats && IsLarge(static_cast<int64_t>(value)));
  }
  std::unreachable();
}

void JsonRun::Column::Append(JsonValue value) {
  if (kind == Kind::kConstant) return;
  if (kind == Kind::kTextIds) {
    text += value.get_string().value();
    words.push_back(std::ssize(text));
    return;
  }
  // JavaScript writes 4.0 as 4, so integers and floats may be mixed.
  if (!floats && value.type() == element_type::DOUBLE) {
    for (int64_t& word : words) word = BitsOf(static_cast<double>(word));
    floats = true;
  }
  words.push_back(floats ? BitsOf(static_cast<double>(value))
                         : static_cast<int64_t>(value));
  has_large_integer |= !floats && IsLarge(words.back());
}

std::optional<JsonRun> JsonRun::Start(JsonValue json, const Events& events) {
  if (!json.is_object() || JsonObject(json).size() > kMaxFields ||
      events.action != Action::kInsertEdges || events.size() != 1) {
    return std::nullopt;
  }
  JsonRun run;
  run.columns_.reserve(JsonObject(json).size());
  for (const auto& [name, value] : JsonObject(json)) {
    if (std::ranges::contains(run.columns_, name, &Column::name)) {
      return std::nullopt;
    }
    Column::Kind kind = Column::Kind::kConstant;
    if (name == "src" || name == "dst") {
      kind = events.external_ids && value.is_string()
                 ? Column::Kind::kTextIds
                 : Column::Kind::kNumberIds;
    } else if (std::ranges::contains(events.attributes, name,
                                     &NamedArray::name)) {
      kind = Column::Kind::kAttribute;
    }
    run.columns_.push_back({kind, name, value});
  }
  if (!run.Append(json)) return std::nullopt;
  return run;
}

bool JsonRun::Append(JsonValue json) {
  JsonObject object;
  if (json.get(object) != simdjson::SUCCESS ||
      object.size() != columns_.size()) {
    return false;
  }
  auto column = columns_.begin();
  for (const auto& [name, value] : object) {
    if (name != column->name || !column->Takes(value)) return false;
    ++column;
  }
  column = columns_.begin();
  for (const auto& [name, value] : object) (column++)->Append(value);
  ++size_;
  return true;
}

absl::Status JsonRun::Finish(Events& events) const {
  for (const Column& column : columns_) {
    if (column.kind == Column::Kind::kConstant) continue;
    const bool is_src = column.name == "src";
    External& external = is_src ? events.external_ids : events.external_dst;
    if (column.kind == Column::Kind::kTextIds) {
      AG_ASSIGN_OR_RETURN(external, External::Packed(column.text, column.words,
                                                     external.create()));
      continue;
    }
    if (column.kind == Column::Kind::kNumberIds && external) {
      external = External::Numbers(column.words, external.create());
      continue;
    }
    AG_ASSIGN_OR_RETURN(const Buffer data,
                        CopyOf(std::as_bytes(std::span(column.words))));
    Array values = {
        column.floats ? DType::kFloat64 : DType::kInt64, {size_}, data};
    if (column.kind == Column::Kind::kAttribute) {
      std::ranges::find(events.attributes, column.name, &NamedArray::name)
          ->values = std::move(values);
    } else {
      (is_src ? events.ids : events.dst) = std::move(values);
    }
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
