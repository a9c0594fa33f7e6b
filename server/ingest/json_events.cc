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
#include "nlohmann/json.hpp"
#include "server/ingest/json_values.h"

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

// How an event names its nodes.
struct Naming {
  EventIds ids;
  bool create = true;
};

// Reads "ids" and "create", and removes them from the event. Attributes may
// have those names too, so "ids" counts only as a word, and "create" only as
// true or false beside external ids.
absl::StatusOr<Naming> TakeNaming(Json& event, EventIds by_default) {
  Naming naming = {by_default};
  if (const auto ids = event.find("ids");
      ids != event.end() && ids->is_string() && !NumbersIn(event, "ids").ok()) {
    const std::string word = absl::AsciiStrToLower(ids->get<std::string>());
    if (word != "own" && word != "external") {
      return Invalid(R"("ids" must be "own" or "external", not )", Quote(word));
    }
    naming.ids = word == "own" ? EventIds::kOwn : EventIds::kExternal;
    event.erase(ids);
  }
  if (naming.ids == EventIds::kOwn) return naming;
  if (const auto create = event.find("create");
      create != event.end() && create->is_boolean()) {
    naming.create = create->get<bool>();
    event.erase(create);
  }
  return naming;
}

absl::Status ReadIds(const Json& event, const std::string& name, Naming naming,
                     Array& own, External& external) {
  if (naming.ids == EventIds::kExternal) {
    AG_ASSIGN_OR_RETURN(external, ExternalIdsIn(event, name, naming.create));
    return absl::OkStatus();
  }
  absl::StatusOr<Array> ids = IntegersIn(event, name);
  if (!ids.ok() && event.contains(name) && event[name].is_string()) {
    return Invalid(
        ids.status().message(),
        R"(; for external ids, add "ids": "external", or pass --event-ids)");
  }
  AG_ASSIGN_OR_RETURN(own, std::move(ids));
  return absl::OkStatus();
}

// Reads the fields that the action needs, and returns their names.
absl::StatusOr<std::array<std::string_view, 2>> ReadTargets(const Json& event,
                                                            Naming naming,
                                                            Events& run) {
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

absl::StatusOr<Events> ReadEvent(Json& event, EventIds by_default) {
  if (!event.is_object()) {
    return Invalid("an event is an object, not ", event.type_name());
  }
  std::erase_if(event.get_ref<Json::object_t&>(),
                [](const auto& field) { return field.second.is_null(); });
  Events run = {.floats_from_text = true};
  AG_ASSIGN_OR_RETURN(run.action, ActionOf(event));
  AG_ASSIGN_OR_RETURN(run.type, TypeOf(event));
  AG_ASSIGN_OR_RETURN(const Naming naming, TakeNaming(event, by_default));
  AG_ASSIGN_OR_RETURN(const auto targets, ReadTargets(event, naming, run));
  // A feed of changes repeats the whole edge or node that it deletes.
  if (InfoOf(run.action).deletes && TakesIds(run.action)) return run;
  for (const auto& [name, value] : event.get_ref<const Json::object_t&>()) {
    if (name == "op" || name == "type" ||
        std::ranges::contains(targets, name)) {
      continue;
    }
    if (!TakesIds(run.action) || run.action == Action::kEnsureIds) {
      return Invalid("unknown field ", Quote(name));
    }
    if (run.size() > 1 && value.size() != run.size()) {
      return Invalid(Quote(name), " needs ", run.size(), " rows, not ",
                     value.size());
    }
    AG_ASSIGN_OR_RETURN(Array values, NumbersIn(event, name));
    run.attributes.push_back({name, std::move(values)});
  }
  return run;
}

}  // namespace

bool LooksLikeJson(std::string_view text) {
  text = absl::StripLeadingAsciiWhitespace(absl::StripPrefix(text, "\ufeff"));
  return text.starts_with('{') || text.starts_with('[');
}

absl::StatusOr<std::vector<Events>> ParseJsonEvents(std::string_view text,
                                                    EventIds by_default) {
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
    AG_ASSIGN_OR_RETURN(runs.emplace_back(), ReadEvent(json, by_default));
    return runs;
  }
  for (Json& event : json) {
    absl::StatusOr<Events> run = ReadEvent(event, by_default);
    if (!run.ok()) {
      return At(absl::StrCat("part ", runs.size() + 1), run.status());
    }
    runs.push_back(*std::move(run));
  }
  return runs;
}

}  // namespace aethergraph
