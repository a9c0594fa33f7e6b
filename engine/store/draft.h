#ifndef AETHERGRAPH_ENGINE_STORE_DRAFT_H_
#define AETHERGRAPH_ENGINE_STORE_DRAFT_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/formats/data_directory.h"
#include "engine/store/snapshot.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

// Chooses, by name, the node attributes whose tables are resident: wholly in
// memory at a fixed address, as RDMA needs. A null function chooses none.
using Residents = std::function<bool(const std::string& attribute)>;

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

  // Makes the batch the next epoch. If it was admitted, an error means that
  // memory ran out or the base is damaged. The draft is then unusable, though
  // what it has published is unharmed.
  absl::StatusOr<WriteResult> Apply(const WriteBatch& batch);

  // Shows the draft to readers, and reuses the memory that none can see any
  // more.
  void Publish(EpochClock<Snapshot>& clock);

  // Reuses the memory of replaced versions, in a draft that has no readers yet.
  void Reclaim() { Reclaim(state_.epoch_, state_.epoch_); }

  // Takes over the resident tables of the draft that this one replaces, which
  // is at the same epoch, so that their slots never move.
  void Inherit(const Draft& earlier);

 private:
  explicit Draft(Snapshot state) : state_(std::move(state)) {}

  // Each of these finishes an operation that Admit has entered in the schema.
  absl::Status Finish(const InsertEdges& insert, WriteResult& result);
  absl::Status Finish(const DeleteEdges& erase, WriteResult& result);
  absl::Status Finish(const AddNodes& add, WriteResult& result);
  absl::Status Finish(const UpdateFeatures& update, WriteResult& result);
  absl::Status Finish(const AddNodeType&, WriteResult&) { return AddStorage(); }
  absl::Status Finish(const AddEdgeType&, WriteResult&) { return AddStorage(); }
  absl::Status Finish(const AddAttribute&, WriteResult&) {
    return AddStorage();
  }

  void MoveCursor(const CursorMove& cursor);
  absl::Status ChangeEdges(uint32_t edge_type, const Array& src,
                           const Array& dst, int sign, const auto& change);
  absl::Status WriteRows(TypeId type, const NamedArray& rows,
                         const auto& id_of);
  // Gives each new edge type its deltas, and each new attribute its table.
  absl::Status AddStorage();
  // Reuses memory that no reader from the epoch `oldest` on can see. Readers of
  // earlier drafts share the resident tables, so those go by the second epoch.
  void Reclaim(uint64_t oldest, uint64_t oldest_of_any_draft);

  Snapshot state_;
  Residents residents_;
  // All cursors, if any has moved since the last Publish.
  std::optional<Cursors> moved_cursors_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_DRAFT_H_
