// Turns the ids that an input gives its nodes into node ids.
//
// Whether they are small integers, which are kept, shows only at the end. Until
// then each is a token: a small integer stands for itself, and any other id for
// its entry in a dictionary. Ids that are not kept are numbered in ascending
// order, so the result does not depend on the order of the input or on threads.

#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_NUMBERING_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_NUMBERING_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/id_map.h"
#include "engine/import/building/dictionary.h"
#include "engine/import/text/table.h"
#include "engine/threads/job.h"

namespace aethergraph {

enum class IdMode : uint8_t {
  kAuto,
  kKeep,  // Integers that are the node ids, however sparse.
  kMap,   // Numbered densely, however small.
  kText,  // Strings, even those that look like numbers.
};

// What a format says of its nodes: their ids are `count` integers from `first`.
struct DeclaredNodes {
  uint64_t count = 0;
  uint64_t first = 0;
};

struct Numbered {
  uint64_t count = 0;
  IdMap map = {};
  bool dropped_zeros = false;  // Some integer was written as "007" is.
};

// For one node type. Thread-safe until Finish.
class Numbering {
 public:
  static constexpr size_t kMaxIdBytes = 1 << 16;
  enum class Role : uint8_t { kSource, kDestination, kNode };
  class Tokens;

  Numbering(IdMode mode, std::optional<DeclaredNodes> declared);

  const std::optional<DeclaredNodes>& declared() const { return declared_; }

  // Replaces every token with its node. Integers below `known_nodes` count as
  // small.
  absl::StatusOr<Numbered> Finish(std::span<const std::span<NodeId>> tokens,
                                  uint64_t known_nodes, Job& job);

 private:
  // What one column has held.
  struct Census {
    uint64_t ids = 0;
    uint64_t words = 0;
    Integer lowest = 0;
    Integer highest = -1;
    Earliest<absl::Status> not_integer;
    Earliest<absl::Status> negative;

    void Add(const Census& other);
  };

  absl::StatusOr<Numbered> Keep(std::span<const std::span<NodeId>> tokens,
                                uint64_t count, Job& job);
  absl::StatusOr<Numbered> Map(std::span<const std::span<NodeId>> tokens,
                               ExternalIds kind, Job& job);
  absl::Status InternSmall(std::span<NodeId> tokens);

  const IdMode mode_;
  const std::optional<DeclaredNodes> declared_;
  // If set, every id must be in this range, and there is no dictionary.
  const std::optional<DeclaredNodes> range_;
  Dictionary dictionary_;
  std::mutex mutex_;
  std::array<Census, 3> censuses_;  // By role.
};

// The ids of one column of one block.
class Numbering::Tokens {
 public:
  Tokens(Numbering& numbering, Role role, const Scanned& scanned);

  absl::Status Add(const Cell& cell, uint64_t row) {
    const auto* number = std::get_if<int64_t>(&cell);
    if (number == nullptr || *number - first_ >= small_) [[unlikely]] {
      return AddOther(cell, row);
    }
    AddSmall(*number - first_);
    return absl::OkStatus();
  }

  // The last one again, without counting it.
  void Repeat() {
    tokens_.push_back(tokens_.back());
    ++repeats_;
  }

  size_t size() const { return tokens_.size(); }
  absl::StatusOr<std::vector<NodeId>> Finish() &&;

 private:
  void AddSmall(uint64_t node) {
    tokens_.push_back(node);
    small_end_ = std::max(small_end_, node + 1);
  }
  absl::Status AddOther(const Cell& cell, uint64_t row);
  absl::Status AddInRange(const Cell& cell, const DeclaredNodes& range);
  void Classify(const Cell& cell, uint64_t row);

  Numbering& numbering_;
  const Role role_;
  const Scanned& scanned_;
  const uint64_t first_;  // The ids that stand for themselves: the first,
  const uint64_t small_;  // and how many.
  uint64_t small_end_ = 0;
  uint64_t repeats_ = 0;
  std::vector<NodeId> tokens_;
  Texts texts_;
  Census census_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_NUMBERING_H_
