#ifndef AETHERGRAPH_CLIENT_TRANSPORT_DEADLINE_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_DEADLINE_H_

#include <algorithm>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "engine/base/cancel.h"

namespace aethergraph {

inline absl::Status NoAnswer(std::string_view address, absl::Duration timeout) {
  return absl::DeadlineExceededError(
      absl::StrCat("aethergraphd at ", address, " did not answer within ",
                   absl::FormatDuration(timeout)));
}

// Whether a call failed because its daemon is away, hangs or is behind.
inline bool IsDown(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
}

// A Cancelled that also stops work that outlasts a timeout, counted from when
// it is first asked.
class Deadline {
 public:
  Deadline(absl::Duration timeout, Cancelled cancelled)
      : timeout_(timeout), cancelled_(cancelled) {}

  bool operator()() const {
    const absl::Time now = absl::Now();
    end_ = std::min(end_, now + timeout_);
    return now > end_ || cancelled_();
  }

  void Restart() { end_ = absl::InfiniteFuture(); }

  // Returns NoAnswer if the timeout cancelled the work, and otherwise `status`.
  absl::Status Explain(const absl::Status& status,
                       std::string_view address) const {
    const bool late = absl::IsCancelled(status) && absl::Now() > end_;
    return late ? NoAnswer(address, timeout_) : status;
  }

 private:
  const absl::Duration timeout_;
  mutable absl::Time end_ = absl::InfiniteFuture();
  const Cancelled cancelled_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_DEADLINE_H_
