// Checks new writes against the graph as the earlier ones will leave it, and
// settles all that depends on its contents: external ids become own ids, after
// an operation that adds the missing nodes, and additions to rows become their
// sums. What results is logged, and applies without error on any copy of the
// graph.
//
// The writer makes one for each group that it commits, and holds its lock
// meanwhile. So two callers who name the same new node get one node.

#ifndef AETHERGRAPH_ENGINE_STORE_ADMISSION_H_
#define AETHERGRAPH_ENGINE_STORE_ADMISSION_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <set>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "engine/store/pending_nodes.h"
#include "engine/store/pending_rows.h"
#include "engine/store/snapshot.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

class Admission {
 public:
  explicit Admission(const Snapshot& newest)
      : newest_(newest),
        schema_(newest.schema()),
        nodes_(newest),
        rows_(newest) {}

  // The schema after the operations admitted so far; see Admit.
  const Schema& schema() const { return schema_; }

  // Calls `admit`, and if that fails takes back all that it admitted. Calls may
  // nest.
  absl::Status AllOrNothing(absl::FunctionRef<absl::Status()> admit);

  // Removes rows from an update, once its ids are resolved and before any sums
  // are taken.
  using RowFilter = std::function<absl::Status(UpdateFeatures&)>;

  // Admits one operation. Call it only inside AllOrNothing.
  absl::Status Add(Operation operation, const RowFilter& filter = nullptr);

  // Admits all of a batch's operations, or none.
  absl::Status AddBatch(const WriteBatch& batch);

  // Makes room for this many more operations.
  void Reserve(size_t count);

  // The number of operations admitted since the last Take.
  size_t size() const { return operations_.size(); }
  // Returns those from the position `first` on, until the next call of Add.
  std::span<const Operation> From(size_t first) const {
    return std::span(operations_).subspan(first);
  }

  // Returns the operations admitted since the last call, for one batch.
  std::vector<Operation> Take();

 private:
  // What to do about an external id that no node has.
  enum class IfUnknown : uint8_t { kCreate, kPassOver };

  // Each of these settles what must be settled before the operation is checked
  // against the schema. It may admit other operations first.
  absl::Status Prepare(auto&) { return absl::OkStatus(); }
  absl::Status Prepare(InsertEdges& insert);
  absl::Status Prepare(DeleteEdges& erase);
  absl::Status Prepare(UpdateFeatures& update);
  absl::Status Prepare(DeleteNodes& erase);

  // And these do what needs a valid operation.
  absl::Status Complete(auto&) { return absl::OkStatus(); }
  absl::Status Complete(InsertEdges& insert);
  absl::Status Complete(UpdateFeatures& update);
  absl::Status Complete(DeleteNodes& erase);
  absl::Status Complete(DeleteEdgesById& erase);
  absl::Status Complete(ReplaceAttribute& replace);

  // Admits an operation that is prepared.
  absl::Status Append(Operation&& operation);
  absl::Status AddMap(const AddIdMap& add);
  // If `external` is set, clears it and puts its nodes in `own`.
  absl::Status Resolve(uint32_t node_type, External& external, Array& own,
                       IfUnknown if_unknown);
  // Adds a node for each of the stored `ids` whose node is -1, and fills that
  // in.
  absl::Status CreateMissing(uint32_t node_type, const External& ids,
                             std::span<int64_t> nodes);
  absl::Status CheckNotDeleted(uint32_t node_type, const Array& nodes) const;
  absl::Status ReplaceWithSums(UpdateFeatures& update);
  // Brings `rows_` up to date.
  void NoteRows();
  // Makes `rows_` forget the operations from the position `first` on.
  void UnnoteRows(size_t first);

  const Snapshot& newest_;
  Schema schema_;
  std::vector<Operation> operations_;
  // The schema at the start of each running AllOrNothing, outermost first. They
  // stay allocated between calls, so that copying to them is cheap.
  std::deque<Schema> saved_;
  size_t depth_ = 0;

  PendingNodes nodes_;
  // Few writes need `rows_`, so it hears of operations only when one does. It
  // has heard of the first `noted_` of `taken_` followed by `operations_`.
  PendingRows rows_;
  size_t noted_ = 0;
  std::vector<Operation> taken_;  // Those that were taken, and concern `rows_`.
  // The mirrors that have lost or renamed an attribute, unknown to `rows_`.
  std::set<uint32_t> reshaped_mirrors_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_ADMISSION_H_
