#ifndef AETHERGRAPH_ENGINE_STORE_DRAFT_H_
#define AETHERGRAPH_ENGINE_STORE_DRAFT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/formats/data_directory.h"
#include "engine/store/column_editor.h"
#include "engine/store/snapshot.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

// The writer's own snapshot, which batches change. Commits, recovery and the
// end of a checkpoint all apply them here. For one thread at a time.
class Draft {
 public:
  // Starts from a stored graph. `indexes` are the directions to keep up, by
  // default the stored ones. Any that is missing is built.
  static absl::StatusOr<Draft> Over(const StoredGraph& stored,
                                    std::optional<Indexes> indexes,
                                    Residents residents = nullptr);

  const Snapshot& state() const { return state_; }
  Indexes indexes() const { return state_.indexes_; }
  // About how much memory the changes took when they were last published.
  uint64_t memory() const { return memory_; }

  // Makes the batch the next epoch. If it was admitted, an error means that
  // memory ran out or the base is damaged. The draft is then unusable, though
  // what it has published is unharmed.
  absl::StatusOr<WriteResult> Apply(const WriteBatch& batch);

  // Moves a cursor without making an epoch.
  void MoveCursor(const CursorMove& cursor);

  // Shows the draft to readers, and reuses the memory that none can see any
  // more.
  void Publish(EpochClock<Snapshot>& clock);

  // Notes that a checkpoint has carried the changes instead of merging them.
  // As after a merge, a direction that has no index can then be read, until the
  // edges of its type change again.
  void NoteCarried();

  // Reuses the memory of replaced versions, in a draft that has no readers yet.
  void Reclaim() { Reclaim({&state_.epoch_, 1}, state_.epoch_); }

  // Takes over the journal and the resident tables of the draft that this one
  // replaces, which is at the same epoch, so that their slots never move.
  void Inherit(const Draft& earlier);
  // Stops RDMA readers from using the resident tables of a draft that is
  // replaced without an heir.
  void Retire();

 private:
  explicit Draft(Snapshot state) : state_(std::move(state)) {}

  // Admits the operation, without its mirrors, and finishes it.
  absl::Status ApplyAlone(const Operation& operation);

  // Each of these finishes an operation that Admit has entered in the schema.
  absl::Status Finish(const InsertEdges& insert);
  absl::Status Finish(const DeleteEdges& erase);
  absl::Status Finish(const AddNodes& add);
  absl::Status Finish(const UpdateFeatures& update);
  absl::Status Finish(const AddNodeType& add);
  absl::Status Finish(const AddEdgeType& add);
  absl::Status Finish(const AddAttribute& add);
  absl::Status Finish(const AddIdMap& add);
  absl::Status Finish(const AddExternalNodes& add);
  absl::Status Finish(const DeleteNodes& erase);
  absl::Status Finish(const DeleteEdgesById& erase);
  absl::Status Finish(const DeleteEdgesBefore& erase);
  absl::Status Finish(const SetReverse&) { return absl::OkStatus(); }
  absl::Status Finish(const DropAttribute& drop);
  absl::Status Finish(const RenameAttribute& rename);
  absl::Status Finish(const ReplaceAttribute& replace);

  ColumnEditor Columns(TypeId type) { return {state_, type, residents_}; }
  // Lets an edge type adapt to the attribute that it has just gained, if that
  // is its first or its times.
  absl::Status AdaptEdges(TypeId type, bool had_attributes);
  // Reuses memory that no reader of the `readable` epochs, which ascend, can
  // see. Readers of earlier drafts share the resident tables, so those go by
  // the second argument.
  void Reclaim(std::span<const uint64_t> readable,
               uint64_t oldest_of_any_draft);

  Snapshot state_;
  Residents residents_;
  uint64_t memory_ = 0;
  // All cursors, if any has moved since the last Publish.
  std::optional<Cursors> moved_cursors_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_DRAFT_H_
