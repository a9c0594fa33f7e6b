// Abseil fills its table of error texts on first use, behind a guard that TSan
// cannot see in the prebuilt library. Here that happens before there are
// threads.

#include <cerrno>

#include "absl/status/status.h"

namespace {

[[gnu::constructor]] void FillErrorTexts() {
  absl::ErrnoToStatus(ENOENT, "").IgnoreError();
}

}  // namespace
