// Turns the ids that an input gives its nodes into node ids.
//
// Small integers are kept as the node ids. Other ids, such as strings and
// sparse integers, are mapped: they are numbered in ascending order, so that
// the result depends neither on the order of the input nor on threads.
//
// Which case applies is known only after the last row. Until then each id is
// held as a 32-bit token. An integer below 2^31 is its own token, and any other
// id has the token 2^31 plus its entry number in a Dictionary.

#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_NUMBERING_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_NUMBERING_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/mutex.h"
#include "engine/graph/id_map.h"
#include "engine/import/building/dictionary.h"
#include "engine/import/text/table.h"
#include "engine/threads/job.h"

namespace aethergraph {

// How the input's ids become node ids.
enum class IdMode : uint8_t {
  kAuto,  // Keeps small integers, and maps other ids.
  kKeep,  // Keeps integers as the node ids, however sparse they are.
  kMap,   // Maps the ids, even if they are small integers.
  kText,  // Maps the ids as strings, even if they look like numbers.
};

// The nodes that a file or the user declares in advance. Their ids in the input
// are the `count` integers from `first`.
struct DeclaredNodes {
  uint64_t count = 0;
  uint64_t first = 0;
  bool is_limit = false;  // If set, the nodes end with the highest id instead.
};

// The result of numbering the nodes of one type.
struct NumberedNodes {
  uint64_t count = 0;
  IdMap map = {};  // Empty if the input's ids were kept.
  // If an id such as "007" was read as 7, this is the error for the first, for
  // callers that do not accept that.
  absl::Status leading_zero = {};
};

// Numbers the nodes of one type. Several threads may use Tokens at once, and
// all must be done before Finish is called.
class Numbering {
 public:
  // Where an id appears: at either end of an edge; on its own, as in a file of
  // features; or as the key of a node table.
  enum class Role : uint8_t { kSource, kDestination, kNode, kKey };
  class Tokens;

  Numbering(IdMode mode, std::optional<DeclaredNodes> declared);

  const std::optional<DeclaredNodes>& declared() const { return declared_; }

  // Checks that `text` is acceptable as a string id.
  static absl::Status CheckText(std::string_view text);

  // Says that some ids come from a column that is known to hold text, so that
  // "007" is not 7. No Tokens may be in use.
  void ExpectText() {
    if (!range_) mode_ = IdMode::kText;
  }

  // Makes messages name the key `ids` of this node type, and not the flag
  // --ids.
  void AdviseKeyOf(std::string_view type) { type_ = type; }
  // Tells the user how to choose a mode, such as "pass --ids string".
  std::string Advice(std::string_view mode) const;

  // Decides whether to keep or map the ids, and replaces each of `tokens` with
  // its node id. The type is known to have at least `known_nodes` nodes, so
  // integers below that count as small.
  absl::StatusOr<NumberedNodes> Finish(
      std::span<const std::span<NodeId>> tokens, uint64_t known_nodes,
      Job& job);

 private:
  // Statistics about the ids of one role.
  struct IdStats {
    uint64_t ids = 0;    // How many ids were read.
    uint64_t words = 0;  // How many of them were words; see IsWord.
    Integer lowest = 0;
    Integer highest = -1;
    // The first id that is not an integer, as the error to report unless the
    // ids turn out to be strings.
    Earliest<absl::Status> not_integer;
    // The first negative id, as the error to report if the ids are kept.
    Earliest<absl::Status> negative;
    Earliest<absl::Status> leading_zero;

    void Add(const IdStats& other);
  };

  // Returns a copy of the statistics, indexed by Role.
  std::array<IdStats, 4> stats_by_role() const {
    const MutexLock lock(mutex_);
    return stats_by_role_;
  }

  // Chooses one of the next three, by the statistics of `all` the ids.
  absl::StatusOr<NumberedNodes> Number(
      std::span<const std::span<NodeId>> tokens, const IdStats& all,
      uint64_t known_nodes, Job& job);
  // Finishes the numbering with each id as its own node id.
  absl::StatusOr<NumberedNodes> KeepIds(
      std::span<const std::span<NodeId>> tokens, uint64_t count, Job& job);
  // Finishes the numbering with node ids in ascending order of the input's ids.
  absl::StatusOr<NumberedNodes> MapIds(
      std::span<const std::span<NodeId>> tokens, ExternalIds kind, Job& job);
  // Does the same, if every id is its own token and is below `bound`.
  absl::StatusOr<NumberedNodes> MapSmallIds(
      std::span<const std::span<NodeId>> tokens, uint64_t bound, Job& job);
  // Moves the ids that are their own tokens into the dictionary, so that they
  // can be mapped with the rest.
  absl::Status InternSmall(std::span<NodeId> tokens);

  IdMode mode_;
  std::string type_;  // Set by AdviseKeyOf.
  const std::optional<DeclaredNodes> declared_;
  // If set, every id must be an integer in this range. Its token is then its
  // offset in the range, and the dictionary is not used.
  const std::optional<DeclaredNodes> range_;
  Dictionary dictionary_;
  mutable Mutex mutex_;
  std::array<IdStats, 4> stats_by_role_ ABSL_GUARDED_BY(mutex_);
};

// Turns the ids in one column of one block into tokens, on one thread.
class Numbering::Tokens {
 public:
  Tokens(Numbering& numbering, Role role, const ScannedBlock& scanned);

  // Appends the token for `cell`. `row` is the row's number, for messages.
  absl::Status Add(const Cell& cell, uint64_t row) {
    const auto* number = std::get_if<int64_t>(&cell);
    if (number == nullptr || *number - first_ >= num_small_) [[unlikely]] {
      return AddOther(cell, row);
    }
    AddSmall(*number - first_);
    return absl::OkStatus();
  }

  // Appends the last token again, as for the source in an adjacency list. The
  // repeat does not count in the statistics.
  void Repeat() {
    tokens_.push_back(tokens_.back());
    ++repeats_;
  }

  size_t size() const { return tokens_.size(); }
  // Adds the block's ids and statistics to the Numbering, and returns the
  // tokens.
  absl::StatusOr<std::vector<NodeId>> Finish() &&;

 private:
  void AddSmall(uint64_t node) {
    tokens_.push_back(node);
    small_end_ = std::max(small_end_, node + 1);
  }
  absl::Status AddOther(const Cell& cell, uint64_t row);
  absl::Status AddInRange(const Cell& cell, const DeclaredNodes& range);
  // Updates `stats_` for an id that goes into the dictionary.
  void UpdateStats(const Cell& cell, uint64_t row);

  Numbering& numbering_;
  const Role role_;
  const ScannedBlock& scanned_;
  // The `num_small_` integers from `first_` need no dictionary entry.
  const uint64_t first_;
  const uint64_t num_small_;
  uint64_t small_end_ = 0;  // One more than the highest token of those ids.
  uint64_t repeats_ = 0;
  std::vector<NodeId> tokens_;
  Texts texts_;  // The other ids, which Finish interns.
  IdStats stats_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_NUMBERING_H_
