#ifndef AETHERGRAPH_ENGINE_GRAPH_EXTERNAL_H_
#define AETHERGRAPH_ENGINE_GRAPH_EXTERNAL_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "engine/graph/schema.h"

namespace aethergraph {

inline constexpr size_t kMaxExternalIdBytes = size_t{64} << 10;

// Names nodes by their external ids, the business's own, in a write or a query:
//
//   InsertEdges{.edge_type = rates,
//               .external_src = External::Texts({"ann", "bob"}),
//               .external_dst = External::Numbers({7, 9})}
//
// Either form fits either kind of id map: the number 7 and the text "7" name
// the same node. An integer beyond int64 must be given as text.
//
// It is immutable, and a copy shares the ids.
class External {
 public:
  // Stands for no list at all, as in an operation that uses own ids.
  External() = default;

  // With `create`, an insert or an update adds the nodes that the graph lacks.
  static External Numbers(absl::Span<const int64_t> ids, bool create = true);
  static External Texts(absl::Span<const std::string_view> ids,
                        bool create = true);

  // Takes texts that lie end to end, with the offset at which each ends. Fails
  // unless those ascend to the end of `text`.
  static absl::StatusOr<External> Packed(std::string_view text,
                                         absl::Span<const int64_t> ends,
                                         bool create = true);

  explicit operator bool() const { return list_ != nullptr; }
  bool is_text() const { return list_ != nullptr && list_->is_text; }
  bool create() const { return list_ == nullptr || list_->create; }
  size_t size() const { return list_ != nullptr ? list_->words.size() : 0; }

  // The ids, unless they are text.
  std::span<const int64_t> numbers() const {
    return is_text() || size() == 0 ? std::span<const int64_t>() : list_->words;
  }

  // The arguments of Packed, if the ids are text.
  std::string_view packed_text() const { return list_->text; }
  std::span<const int64_t> packed_ends() const { return list_->words; }

  // Returns an id as an IdMap holds it: its text, or the eight bytes of its
  // integer.
  std::string_view operator[](size_t i) const {
    const std::vector<int64_t>& words = list_->words;
    if (!is_text()) return {reinterpret_cast<const char*>(&words[i]), 8};
    const char* const text = list_->text.data();
    return {text + (i == 0 ? 0 : words[i - 1]), text + words[i]};
  }

  // Returns the ids at these positions.
  External Select(std::span<const size_t> positions) const;

  // Returns the ids in the form that the id map of `node_type` holds, or would
  // hold if it were made now. Numbers of a uint64 map are then its bits.
  absl::StatusOr<External> AsStoredIn(const Schema& schema,
                                      uint32_t node_type) const;

  // Writes one id, which must be in the stored form of `kind`, for a message.
  std::string Show(size_t i, ExternalIds kind) const;

 private:
  struct List {
    bool is_text = false;
    bool create = true;
    std::string text = {};  // All the texts, end to end.
    // The numbers, or the offset at which each text ends.
    std::vector<int64_t> words = {};
  };

  explicit External(List list)
      : list_(std::make_shared<const List>(std::move(list))) {}

  External AsTexts() const;
  // Returns the id as an integer of `kind`, if it is one.
  std::optional<int64_t> AsNumber(size_t i, ExternalIds kind) const;

  std::shared_ptr<const List> list_;
};

// Returns the error for an external id, in stored form, that names no node.
absl::Status NoSuchNode(const Schema& schema, uint32_t node_type,
                        const External& stored, size_t position);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_EXTERNAL_H_
