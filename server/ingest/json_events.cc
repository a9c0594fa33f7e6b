#include "server/ingest/json_events.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"
#include "server/ingest/json_values.h"

namespace aethergraph {
namespace {

// Returns the value in lower case if it is text, and otherwise nothing.
std::string WordIn(JsonValue value) {
  return value.is_string() ? absl::AsciiStrToLower(value.get_string().value())
                           : "";
}

absl::StatusOr<Action> ActionOf(const JsonFields& event) {
  const std::optional<JsonValue> op = event.Find("op");
  if (!op) {
    return event.Find("id") && !event.Find("src") ? Action::kUpdateFeatures
                                                  : Action::kInsertEdges;
  }
  const std::optional<Action> action = ActionNamed(WordIn(*op));
  if (action) return *action;
  return Invalid("\"op\" must be one of ",
                 absl::StrJoin(kActions, ", ",
                               [](std::string* out, const ActionInfo& info) {
                                 out->append(info.name);
                               }));
}

absl::StatusOr<std::string> TypeOf(const JsonFields& event) {
  const std::optional<JsonValue> type = event.Find("type");
  if (!type) return "";
  if (type->is_string()) return std::string(type->get_string().value());
  if (type->is_array()) {
    const JsonArray items(*type);
    std::vector<std::string_view> names;
    for (const JsonValue item : items) {
      if (item.is_string()) names.push_back(item.get_string().value());
    }
    if (names.size() == items.size()) return absl::StrJoin(names, "__");
  }
  return Invalid("\"type\" must be a name, or three for an edge type");
}

// How an event names its nodes.
struct Naming {
  EventIds ids;
  bool create = true;
};

// Reads "ids" and "create", and removes them from the event. Attributes may
// have those names too, so "ids" counts only as a word, and "create" only as
// true or false beside external ids.
absl::StatusOr<Naming> TakeNaming(JsonFields& event, EventIds by_default) {
  Naming naming = {by_default};
  if (const std::optional<JsonValue> ids = event.Find("ids");
      ids && ids->is_string() && !NumbersIn(event, "ids").ok()) {
    const std::string word = WordIn(*ids);
    if (word != "own" && word != "external") {
      return Invalid(R"("ids" must be "own" or "external", not )", Quote(word));
    }
    naming.ids = word == "own" ? EventIds::kOwn : EventIds::kExternal;
    event.Remove("ids");
  }
  if (naming.ids == EventIds::kOwn) return naming;
  if (const std::optional<JsonValue> create = event.Find("create");
      create && create->is_bool()) {
    naming.create = static_cast<bool>(*create);
    event.Remove("create");
  }
  return naming;
}

absl::Status ReadIds(const JsonFields& event, std::string_view name,
                     Naming naming, Array& own, External& external) {
  if (naming.ids == EventIds::kExternal) {
    AG_ASSIGN_OR_RETURN(external, ExternalIdsIn(event, name, naming.create));
    return absl::OkStatus();
  }
  absl::StatusOr<Array> ids = IntegersIn(event, name);
  if (const std::optional<JsonValue> given = event.Find(name);
      !ids.ok() && given && given->is_string()) {
    return Invalid(
        ids.status().message(),
        R"(; for external ids, add "ids": "external", or pass --event-ids)");
  }
  AG_ASSIGN_OR_RETURN(own, std::move(ids));
  return absl::OkStatus();
}

// Reads the fields that the action needs, and returns their names.
absl::StatusOr<std::array<std::string_view, 2>> ReadTargets(
    const JsonFields& event, Naming naming, Events& run) {
  using Names = std::array<std::string_view, 2>;
  switch (TargetOf(run.action)) {
    case ActionTarget::kPairs:
      AG_RETURN_IF_ERROR(
          ReadIds(event, "src", naming, run.ids, run.external_ids));
      AG_RETURN_IF_ERROR(
          ReadIds(event, "dst", naming, run.dst, run.external_dst));
      if (run.size() == CountOf(run.dst, run.external_dst)) {
        return Names{"src", "dst"};
      }
      return Invalid("\"src\" and \"dst\" differ in length");
    case ActionTarget::kIds:
      if (run.action == Action::kEnsureIds) naming.ids = EventIds::kExternal;
      AG_RETURN_IF_ERROR(
          ReadIds(event, "id", naming, run.ids, run.external_ids));
      return Names{"id", "id"};
    case ActionTarget::kCount: {
      AG_ASSIGN_OR_RETURN(const Array count, IntegersIn(event, "count"));
      if (count.rows() != 1 || count.As<int64_t>()[0] < 0) {
        return Invalid("\"count\" must be one integer of 0 or more");
      }
      run.count = count.As<int64_t>()[0];
      return Names{"count", "count"};
    }
    case ActionTarget::kTime: {
      AG_ASSIGN_OR_RETURN(const Array time, IntegersIn(event, "time"));
      if (time.rows() != 1) return Invalid("\"time\" must be one integer");
      run.time = time.As<int64_t>()[0];
      return Names{"time", "time"};
    }
  }
  std::unreachable();
}

absl::StatusOr<Events> ReadEvent(JsonValue json, EventIds by_default) {
  if (!json.is_object()) {
    return Invalid("an event is an object, not ", TypeNameOf(json));
  }
  JsonFields event(json.get_object().value());
  Events run = {.floats_from_text = true};
  AG_ASSIGN_OR_RETURN(run.action, ActionOf(event));
  AG_ASSIGN_OR_RETURN(run.type, TypeOf(event));
  AG_ASSIGN_OR_RETURN(const Naming naming, TakeNaming(event, by_default));
  AG_ASSIGN_OR_RETURN(const auto targets, ReadTargets(event, naming, run));
  // A feed of changes repeats the whole edge or node that it deletes.
  if (InfoOf(run.action).deletes && TakesIds(run.action)) return run;
  for (const auto& [name, value] : event) {
    if (name == "op" || name == "type" ||
        std::ranges::contains(targets, name)) {
      continue;
    }
    if (!TakesIds(run.action) || run.action == Action::kEnsureIds) {
      return Invalid("unknown field ", Quote(name));
    }
    const size_t rows = value.is_array() ? JsonArray(value).size() : 1;
    if (run.size() > 1 && rows != run.size()) {
      return Invalid(Quote(name), " needs ", run.size(), " rows, not ", rows);
    }
    AG_RETURN_IF_ERROR(AddAttributeOf(event, name, run));
  }
  return run;
}

}  // namespace

bool LooksLikeJson(std::string_view text) {
  text = absl::StripLeadingAsciiWhitespace(absl::StripPrefix(text, "\ufeff"));
  return text.starts_with('{') || text.starts_with('[');
}

absl::StatusOr<std::vector<Events>> ReadJsonEvents(JsonValue json,
                                                   EventIds by_default) {
  std::vector<Events> runs;
  if (!json.is_array()) {
    AG_ASSIGN_OR_RETURN(runs.emplace_back(), ReadEvent(json, by_default));
    return runs;
  }
  for (const JsonValue event : JsonArray(json)) {
    absl::StatusOr<Events> run = ReadEvent(event, by_default);
    if (!run.ok()) {
      return At(absl::StrCat("part ", runs.size() + 1), run.status());
    }
    runs.push_back(*std::move(run));
  }
  return runs;
}

}  // namespace aethergraph
