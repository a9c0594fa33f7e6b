// Shorthands for making and passing on absl::Status.

#ifndef AETHERGRAPH_ENGINE_BASE_STATUS_H_
#define AETHERGRAPH_ENGINE_BASE_STATUS_H_

#include <cerrno>
#include <string>
#include <string_view>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "engine/base/text.h"

#define AG_RETURN_IF_ERROR(expression)                                         \
  do {                                                                         \
    if (absl::Status ag_status = (expression); !ag_status.ok()) [[unlikely]] { \
      return ag_status;                                                        \
    }                                                                          \
  } while (false)

#define AG_ASSIGN_OR_RETURN(target, expression) \
  AG_ASSIGN_OR_RETURN_AS(AG_CONCAT(ag_result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define AG_ASSIGN_OR_RETURN_AS(result, target, expression) \
  auto result = (expression);                              \
  if (!result.ok()) [[unlikely]]                           \
    return std::move(result).status();                     \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define AG_CONCAT(a, b) AG_CONCAT_EXPANDED(a, b)
#define AG_CONCAT_EXPANDED(a, b) a##b

namespace aethergraph {

// The caller asked for something that makes no sense.
absl::Status Invalid(const auto&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// The caller named a node or an edge that does not exist.
absl::Status OutOfRange(const auto&... parts) {
  return absl::OutOfRangeError(absl::StrCat(parts...));
}

// Stored or received bytes are damaged.
absl::Status Corrupt(const auto&... parts) {
  return absl::DataLossError(absl::StrCat(parts...));
}

// The request is past a stated limit.
absl::Status OverLimit(const auto&... parts) {
  return absl::ResourceExhaustedError(absl::StrCat(parts...));
}

// This status is made at start-up, because there may be no memory to make it
// when it is needed.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): a few bytes.
inline const absl::NoDestructor<absl::Status> kOutOfMemory(
    OverLimit("out of memory"));
inline absl::Status OutOfMemory() { return *kOutOfMemory; }

// Describes the failure, in errno, of the system call that has just returned.
absl::Status SystemError(const auto&... parts) {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat(parts...));
}

// Puts the place where an error arose in front of its message.
inline absl::Status At(std::string_view place, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(place, ": ", status.message())};
}

template <class T>
absl::StatusOr<T> At(std::string_view place, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return At(place, result.status());
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_STATUS_H_
