#include "server/retention.h"

#include <algorithm>
#include <new>
#include <string_view>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "engine/base/counters.h"
#include "engine/base/sleep.h"
#include "engine/base/status.h"
#include "engine/graph/type_names.h"
#include "spdlog/spdlog.h"
#include "telemetry/traced_write.h"

namespace aethergraph {
namespace {

Counter expiries("retention_deletes_total",
                 "Deletes that --retain has committed");
Counter failures("retention_failures_total",
                 "Times that a rule of --retain could not be applied");

}  // namespace

absl::StatusOr<Retention::Rule> Retention::Parse(const std::string& text) {
  const size_t equals = text.rfind('=');
  if (equals != std::string::npos) {
    Rule rule = {
        std::string(absl::StripAsciiWhitespace(text.substr(0, equals))), {}};
    std::string_view age =
        absl::StripAsciiWhitespace(std::string_view(text).substr(equals + 1));
    const bool in_days = absl::ConsumeSuffix(&age, "d");
    if (!rule.relation.empty() &&
        absl::ParseDuration(absl::StrCat(age, in_days ? "h" : ""), &rule.age) &&
        rule.age > absl::ZeroDuration()) {
      if (in_days) rule.age *= 24;
      return rule;
    }
  }
  return Invalid(
      Quote(text),
      " is not RELATION=AGE, with an age such as 90d, 12h, 30m or 45s");
}

absl::Status Retention::Check(const RetentionOptions& options) {
  for (const std::string& text : options.rules) {
    AG_RETURN_IF_ERROR(Parse(text).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Retention>> Retention::Start(
    Store& store, const RetentionOptions& options) {
  if (options.rules.empty()) return nullptr;
  if (!store.live()) {
    return Invalid(
        "it deletes edges, so it needs a data directory, without --read-only");
  }
  auto self = absl::WrapUnique(new Retention(store, options.time_unit));
  for (const std::string& text : options.rules) {
    AG_ASSIGN_OR_RETURN(Rule rule, Parse(text));
    // A type that is missing may yet be added, but edges never gain times.
    Schema schema = store.schema();
    if (const auto type = FindType(schema, Kind::kEdge, {rule.relation});
        type.ok()) {
      AG_RETURN_IF_ERROR(AdmitAlone(DeleteEdgesBefore{type->index}, schema));
    }
    self->rules_.push_back(std::move(rule));
  }
  self->thread_ =
      std::jthread([&retention = *self](const std::stop_token& stop) {
        retention.EnforceUntilStopped(stop);
      });
  return self;
}

void Retention::EnforceUntilStopped(const std::stop_token& stop) {
  const absl::Duration interval =
      std::clamp(std::ranges::min(rules_, {}, &Rule::age).age / 20,
                 absl::Milliseconds(50), absl::Seconds(1));
  absl::Duration busy;
  do {
    const auto start = std::chrono::steady_clock::now();
    for (Rule& rule : rules_) {
      const absl::Status outcome = Enforce(rule);
      if (!outcome.ok()) failures.Add();
      if (std::exchange(rule.last_outcome, outcome) == outcome ||
          outcome.ok()) {
        continue;
      }
      spdlog::warn("--retain: edges of {} are not being deleted: {}",
                   Quote(rule.relation), outcome.message());
    }
    busy = absl::FromChrono(std::chrono::steady_clock::now() - start);
    // Other writers get at least half of the time. A longer pause would leave
    // more to delete, and so make the next pause longer still.
  } while (SleepUnlessStopped(
      absl::ToChronoMilliseconds(std::max(interval, busy)), stop));
}

absl::Status Retention::Enforce(const Rule& rule) try {
  DeleteEdgesBefore expiry = {
      .time = (absl::Now() - rule.age - absl::UnixEpoch()) / time_unit_};
  {
    const PinnedSnapshot snapshot = store_.Pin();
    AG_ASSIGN_OR_RETURN(
        const TypeId type,
        FindType(snapshot->schema(), Kind::kEdge, {rule.relation}));
    if (snapshot->EarliestTime(type.index) >= expiry.time) {
      return absl::OkStatus();
    }
    expiry.edge_type = type.index;
  }
  AG_RETURN_IF_ERROR(TracedWrite(store_, {{expiry}}).status());
  expiries.Add();
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

}  // namespace aethergraph
