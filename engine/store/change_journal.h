// Which nodes and edges the latest epochs have changed. It lives in memory, so
// after a restart it reaches back to the last checkpoint.
//
// The writer appends to it, and a copy is a snapshot that any thread may read.

#ifndef AETHERGRAPH_ENGINE_STORE_CHANGE_JOURNAL_H_
#define AETHERGRAPH_ENGINE_STORE_CHANGE_JOURNAL_H_

#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "engine/graph/schema.h"
#include "engine/memory/chunked_array.h"

namespace aethergraph {

class ChangeJournal {
 public:
  // The oldest epochs are forgotten once the journal is larger than this.
  static constexpr uint64_t kMaxBytes = uint64_t{32} << 20;

  // What the ids of an entry stand for.
  enum class Subject : uint8_t {
    kIds,   // Each is a node, or the public id of an edge.
    kEnds,  // Each holds the two ends of an edge; see Ends.
    kFrom,  // The one id is the first of all those that have changed.
  };

  // The changes of one operation to one type.
  struct Entry {
    uint64_t epoch;
    uint64_t end;  // One past the position of its last id, in all the ids.
    TypeId type;
    Subject subject;
    // Stands for the one attribute that changed, or is zero if it was not just
    // an attribute; see Mark.
    uint32_t attribute;
  };

  // Makes a journal that knows of every change after `epoch`.
  explicit ChangeJournal(uint64_t epoch);

  // A random number, never zero, that the journal's copies share. Epochs can be
  // compared only between snapshots that have the same history: after a
  // restart, the same epoch may be that of another graph.
  uint64_t history() const { return history_; }

  static uint32_t Mark(std::string_view attribute);
  static uint64_t Ends(NodeId src, NodeId dst) {
    return uint64_t{src} << 32 | dst;
  }

  // Adds an id to the entry that the next call of EndEntry makes.
  void Add(uint64_t id) {
    if (num_ids_ % ChunkedArray<uint64_t>::kChunkSize == 0) [[unlikely]] {
      next_id_ = &ids_.Writable(num_ids_);
    }
    *next_id_++ = id;
    ++num_ids_;
  }
  // Does nothing if no id has been added.
  void EndEntry(uint64_t epoch, TypeId type, Subject subject,
                uint32_t attribute = 0);

  // Calls `visit` with each id of each entry after `epoch`, if the entry is
  // `wanted`. Fails if those entries have been forgotten.
  absl::Status ForEachSince(
      uint64_t epoch, absl::FunctionRef<bool(const Entry&)> wanted,
      absl::FunctionRef<absl::Status(const Entry&, uint64_t id)> visit) const;

 private:
  ChunkedArray<Entry> entries_;
  uint64_t first_entry_ = 0;
  uint64_t num_entries_ = 0;  // These count the forgotten ones too.
  ChunkedArray<uint64_t> ids_;
  uint64_t first_id_ = 0;
  uint64_t num_ids_ = 0;
  uint64_t* next_id_ = nullptr;  // Where Add writes, within a chunk of `ids_`.
  uint64_t known_since_;
  uint64_t history_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_CHANGE_JOURNAL_H_
