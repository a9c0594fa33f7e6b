#include "engine/graph/shard.h"

#include "absl/strings/numbers.h"
#include "engine/base/status.h"

namespace aethergraph {

absl::StatusOr<Shard> Shard::Parse(std::string_view text) {
  const size_t slash = text.find('/');
  Shard shard;
  if (slash == std::string_view::npos ||
      !absl::SimpleAtoi(text.substr(0, slash), &shard.index) ||
      !absl::SimpleAtoi(text.substr(slash + 1), &shard.count) ||
      shard.whole()) {
    return Invalid("a shard is I/N with 0 <= I < N, such as 0/4, not ",
                   Quote(text));
  }
  AG_RETURN_IF_ERROR(shard.Check());
  return shard;
}

absl::Status Shard::Check() const {
  if (count > kMaxShards) {
    return Invalid("a graph has at most ", kMaxShards, " shards, not ", count);
  }
  if (index < stride()) return absl::OkStatus();
  return Invalid("there is no shard ", index, "/", count,
                 ": the index starts at 0, and is below the count");
}

absl::Status Shard::CheckWhole(std::string_view action) const {
  if (whole()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(Label(), " has only a part of the rows, so it cannot ",
                   action, ": use the whole graph, such as its primary"));
}

std::string Shard::Label() const {
  return whole() ? "the whole graph"
                 : absl::StrCat("shard ", index, "/", count);
}

}  // namespace aethergraph
