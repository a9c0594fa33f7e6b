#ifndef AETHERGRAPH_ENGINE_STORE_COLUMN_EDITOR_H_
#define AETHERGRAPH_ENGINE_STORE_COLUMN_EDITOR_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "engine/store/snapshot.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

// Chooses, by name, the node attributes whose tables are resident: wholly in
// memory at a fixed address, as RDMA needs. A null function chooses none.
using Residents = std::function<bool(const std::string& attribute)>;

// Changes the attributes of one type in a Draft, whose schema has the change
// already.
class ColumnEditor {
 public:
  ColumnEditor(Snapshot& state, TypeId type, const Residents& residents)
      : state_(state),
        type_(type),
        residents_(residents),
        columns_(state.columns_[type]) {}

  // Gives the attributes of the base their tables.
  absl::Status OpenBase();
  // Gives each new attribute a table of zeros.
  absl::Status AddMissing();

  // Sets the rows `first`, `first + 1` and so on, which are new.
  absl::Status Append(const NamedArray& rows, uint64_t first);
  // Sets rows by node id or public edge id. A shard is given all the ids, but
  // only its own rows.
  absl::Status Update(const NamedArray& rows, std::span<const int64_t> ids);
  // Zeroes every attribute of deleted nodes.
  absl::Status Erase(std::span<const uint64_t> nodes);

  absl::Status Drop(const std::string& name);
  absl::Status Rename(const std::string& name, const std::string& new_name);
  absl::Status Replace(const NamedArray& rows);

 private:
  using LiveColumn = Snapshot::LiveColumn;

  const TypeInfo& info() const { return state_.schema_[type_]; }
  Shard ShardAt(size_t position) const {
    return state_.schema_.ShardOf({type_, position});
  }
  size_t PositionOf(const std::string& name) const;
  bool IsResident(const std::string& name) const;

  // Makes a column of `base`, which may be null, for the attribute at
  // `position`.
  absl::StatusOr<LiveColumn> NewColumn(size_t position,
                                       std::shared_ptr<const Array> base) const;
  // Puts a new column of `rows` in place of the one at `position`.
  absl::Status SetColumn(size_t position, Array rows);
  absl::Status Erase(size_t position, std::span<const uint64_t> nodes);
  // Keeps RDMA readers from using a column that is about to be replaced or
  // dropped.
  void Retire(size_t position);
  // Notes in the journal that every row of the attribute has changed.
  void NoteAllChanged(const std::string& name);
  // Lets go of the derived indexes, if one may have been built from a column
  // from `first` to `last`, by position.
  void ForgetIndexesOf(size_t first, size_t last);

  Snapshot& state_;
  const TypeId type_;
  const Residents& residents_;
  std::vector<LiveColumn>& columns_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_COLUMN_EDITOR_H_
