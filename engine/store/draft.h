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

// Chooses, by name, the node attributes whose tables are resident. Null for
// none.
using Residents = std::function<bool(const std::string& attribute)>;

// The writer's own snapshot, which batches change. Commits, recovery and the
// end of a checkpoint all apply them here. For one thread at a time.
class Draft {
 public:
  // Keeps `indexes`, by default those that the graph has, and builds any that
  // is missing.
  static absl::StatusOr<Draft> Over(const StoredGraph& stored,
                                    std::optional<Indexes> indexes,
                                    Residents residents = nullptr);

  const Snapshot& state() const { return state_; }
  Indexes indexes() const { return state_.indexes_; }

  // Makes the batch the next epoch. It was admitted, so an error means that
  // memory ran out or the base is damaged. The draft is then unusable, though
  // what it has published is unharmed.
  absl::StatusOr<WriteResult> Apply(const WriteBatch& batch);

  // Shows the draft to readers, and reuses the memory that none can see any
  // more.
  void Publish(EpochClock<Snapshot>& clock);

  // The second half of Publish, for a draft that has no readers yet.
  void Reclaim() { Reclaim(state_.epoch_, state_.epoch_); }

  // Takes over the resident tables of the draft that this one replaces, which
  // is at the same epoch, so that their slots never move.
  void Inherit(const Draft& earlier);

 private:
  explicit Draft(Snapshot state) : state_(std::move(state)) {}

  absl::Status Apply(const Operation& operation, WriteResult& result);
  void Move(const CursorMove& cursor);
  absl::Status Update(const UpdateFeatures& update);
  absl::Status Insert(const InsertEdges& insert);
  absl::Status ChangeEdges(uint32_t edge_type, const Array& src,
                           const Array& dst, int sign, const auto& change);
  absl::Status WriteRows(TypeId type, const NamedArray& rows,
                         const auto& id_of);
  absl::Status CoverSchema();
  // Resident tables are shared with the readers of earlier drafts too.
  void Reclaim(uint64_t oldest, uint64_t oldest_of_any_draft);

  Snapshot state_;
  Residents residents_;
  // Once one has moved, until the state takes them at the next Publish.
  std::optional<Cursors> moved_cursors_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_DRAFT_H_
