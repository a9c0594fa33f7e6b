// The part of DeltaWriter that deletes edges from one row.

#ifndef AETHERGRAPH_ENGINE_GRAPH_ROW_ERASER_H_
#define AETHERGRAPH_ENGINE_GRAPH_ROW_ERASER_H_

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

#include "engine/graph/delta_writer.h"

namespace aethergraph {

// Collects edges of one row, and then deletes them together. An edge goes by
// its index: the offset in the base row or, after those, its rank among the
// inserted entries.
template <class Entry>
class DeltaWriter::RowEraser {
 public:
  explicit RowEraser(DeltaWriter& writer)
      : writer_(writer), tombstones_(writer.arena_), trees_(writer.arena_) {}

  void Start(const LiveRow& row) {
    row_ = row;
    offsets_.clear();
    entries_.clear();
    taken_.clear();
  }

  bool IsDeleted(uint32_t offset) const {
    return row_.deleted != kNull &&
           tombstones_.Find(row_.deleted, offset) != nullptr;
  }

  // Each edge may be added once.
  void AddBase(uint32_t offset) { offsets_.push_back(offset); }
  void AddInserted(const Entry& entry) { entries_.push_back(entry); }

  // What orders a row: (time, id) if it is timed, and otherwise (neighbor, id).
  using Key = std::pair<int64_t, uint64_t>;

  // Adds the first edge to `neighbor` that remains and whose key lies from
  // `first` to `last`, and returns whether there was one.
  bool AddFirst(NodeId neighbor, Key first, Key last) {
    const uint64_t degree = row_.base.degree;
    const uint64_t end = degree + TreeSize(writer_.arena_, row_.inserted);
    const auto search = [&](uint64_t from, uint64_t to, bool sorted) {
      const auto indexes = std::views::iota(from, to);
      const auto key = [&](uint64_t index) { return KeyAt(index); };
      for (auto at = sorted ? std::ranges::lower_bound(indexes, first, {}, key)
                            : indexes.begin();
           at != indexes.end() && (!sorted || key(*at) <= last); ++at) {
        if (EdgeAt(*at).neighbor == neighbor && first <= key(*at) &&
            key(*at) <= last && Take(*at)) {
          return true;
        }
      }
      return false;
    };
    return search(0, degree, kTimed || writer_.base_.sorted) ||
           search(degree, end, true);
  }

  // Deletes the edges, and stores the new roots in `row`.
  void Erase(NodeId node, LiveRow& row) {
    if (offsets_.empty() && entries_.empty()) return;
    std::ranges::sort(offsets_);
    std::sort(entries_.begin(), entries_.end());
    for (const uint32_t offset : offsets_) {
      const RowEdge edge = EdgeAt(offset);
      if (!writer_.base_.id_space.Contains(edge.id) ||
          edge.neighbor >= writer_.base_.num_columns) {
        writer_.damage_.Update(writer_.base_.BadEntry(row.base.first + offset));
        return;
      }
      Report(node, edge);
    }
    for (const Entry& entry : entries_) {
      Report(node, EdgeOf(entry, writer_.base_.id_space));
    }
    row.deleted = tombstones_.Insert(row.deleted, offsets_);
    row.inserted = trees_.Erase(row.inserted, entries_);
  }

 private:
  static constexpr bool kTimed = std::same_as<Entry, TimedEntry>;

  RowEdge EdgeAt(uint64_t index) const {
    const Csr& base = writer_.base_;
    if (index >= row_.base.degree) {
      return EdgeOf(trees_.At(row_.inserted, index - row_.base.degree),
                    base.id_space);
    }
    const uint64_t id = base.EdgeId(row_.base.first + index);
    return {writer_.BaseTime(id), id,
            base.neighbors.As<NodeId>()[row_.base.first + index]};
  }

  Key KeyAt(uint64_t index) const {
    const RowEdge edge = EdgeAt(index);
    return {kTimed ? edge.time : edge.neighbor, edge.id};
  }

  bool Take(uint64_t index) {
    const bool in_base = index < row_.base.degree;
    if ((in_base && IsDeleted(index)) || !taken_.insert(index).second) {
      return false;
    }
    if (in_base) {
      AddBase(index);
    } else {
      AddInserted(trees_.At(row_.inserted, index - row_.base.degree));
    }
    return true;
  }

  void Report(NodeId node, const RowEdge& edge) {
    if (edge.id != kNoEdgeId) writer_.unused_ids_.push_back(edge.id);
    writer_.listener_(node, edge.neighbor, edge.id, edge.time);
  }

  DeltaWriter& writer_;
  CTreeWriter<uint32_t> tombstones_;
  CTreeWriter<Entry> trees_;
  LiveRow row_;
  std::vector<uint32_t> offsets_;
  std::vector<Entry> entries_;
  std::set<uint64_t> taken_;  // The indexes that AddFirst has added.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_ROW_ERASER_H_
