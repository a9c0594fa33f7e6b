#ifndef AETHERGRAPH_ENGINE_STORE_LIVE_STATE_H_
#define AETHERGRAPH_ENGINE_STORE_LIVE_STATE_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/status.h"
#include "engine/store/draft.h"
#include "engine/store/lineage.h"
#include "engine/store/receipts.h"

namespace aethergraph {

// All that write batches change, and the one step that applies them. It knows
// nothing of the log, so a new write, a recovered one and one from another
// store's log all have the same effect.
struct LiveState {
  // See Draft::Apply. It may also throw std::bad_alloc.
  absl::StatusOr<WriteResult> Apply(const WriteBatch& batch) {
    AG_ASSIGN_OR_RETURN(WriteResult result, draft.Apply(batch));
    receipts->Add(batch.key, result);
    lineage.Extend(batch);
    return result;
  }

  // Returns the lineage as it will be if the frame in doubt is committed.
  Lineage Logged() const {
    Lineage logged = lineage;
    for (const WriteBatch& batch : in_doubt) logged.Extend(batch);
    return logged;
  }

  Draft draft;
  std::shared_ptr<Receipts> receipts;
  Lineage lineage;
  // The batches of a frame that is logged but not applied; see Writer.
  std::vector<WriteBatch> in_doubt = {};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_LIVE_STATE_H_
