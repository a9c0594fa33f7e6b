// TSan cannot see the atomic operations inside the prebuilt Abseil. This file
// keeps two of them from being reported as races.

#include <atomic>
#include <cerrno>

#include "absl/status/status.h"

namespace {

// Abseil fills its table of error texts on first use, behind a guard. Here that
// happens before there are threads.
[[gnu::constructor]] void FillErrorTexts() {
  absl::ErrnoToStatus(ENOENT, "").IgnoreError();
}

}  // namespace

#if __has_feature(thread_sanitizer)
// Copies of a Status share its message, and whichever thread drops the last one
// frees that. This definition takes the place of the library's.
void absl::status_internal::StatusRep::Unref() const {
  if (ref_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
}
#endif
