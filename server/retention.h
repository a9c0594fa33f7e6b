// Deletes the edges that have grown older than --retain allows.

#ifndef AETHERGRAPH_SERVER_RETENTION_H_
#define AETHERGRAPH_SERVER_RETENTION_H_

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "engine/store/store.h"

namespace aethergraph {

struct RetentionOptions {
  std::vector<std::string> rules =
      {};  // Each is RELATION=AGE, such as "rates=90d".
  absl::Duration time_unit = absl::Seconds(1);  // What one step of `time` is.
};

// An edge's age goes by the wall clock, and never by the newest edge, so one
// event with a wrong time cannot empty the graph. The deletes are ordinary
// writes, made by a thread of this object until it is destroyed.
class Retention {
 public:
  // Returns null if there are no rules. `store` must outlive the result.
  static absl::StatusOr<std::unique_ptr<Retention>> Start(
      Store& store, const RetentionOptions& options);

  // Only parses the rules.
  static absl::Status Check(const RetentionOptions& options);

 private:
  struct Rule {
    std::string relation;
    absl::Duration age;
    absl::Status last_outcome = absl::OkStatus();  // A failure is logged once.
  };

  Retention(Store& store, absl::Duration time_unit)
      : store_(store), time_unit_(time_unit) {}

  static absl::StatusOr<Rule> Parse(const std::string& text);
  void EnforceUntilStopped(const std::stop_token& stop);
  absl::Status Enforce(const Rule& rule);

  Store& store_;
  const absl::Duration time_unit_;
  std::vector<Rule> rules_;
  std::jthread thread_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_RETENTION_H_
