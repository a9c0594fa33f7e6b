// Reads what a cache lacks from a graph, all as of one epoch.

#ifndef AETHERGRAPH_CLIENT_CACHE_PINNED_ROWS_H_
#define AETHERGRAPH_CLIENT_CACHE_PINNED_ROWS_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/source.h"

namespace aethergraph {

// Reads rows by RDMA, each as of some moment of the call. It returns nothing if
// the daemon does not export the attribute.
using RdmaRead = std::function<absl::StatusOr<std::optional<Array>>(
    std::string_view node_type, std::string_view attribute,
    std::span<const int64_t> ids, Cancelled cancelled)>;

// Fails if the graph is in a daemon that is too old to keep a cache current.
absl::Status CheckHasHistory(const Description& graph);

// Names the rows of one attribute that a batch needs. The ids are in range.
struct RowRequest {
  ColumnId column;
  std::span<const int64_t> ids;
};

// It serves one read of a batch, on one thread.
class PinnedRows {
 public:
  // `rdma` may be empty, and must outlive this object.
  PinnedRows(const RdmaRead& rdma, Cancelled cancelled)
      : rdma_(rdma), cancelled_(cancelled) {}

  // Pins the newest epoch of `source`. The other methods need this first.
  absl::Status Pin(Source& source);
  const Description& graph() const { return graph_; }

  absl::StatusOr<Batch> Read(const Query& query);

  // Returns the nodes whose rows have changed after `epoch`, as int64 ids, or
  // nothing if that is no longer known.
  absl::StatusOr<std::optional<Array>> ChangedSince(ColumnId column,
                                                    uint64_t epoch);

  // Returns the rows of each request, as a batch has them. Shards are asked for
  // all of them at once.
  absl::StatusOr<std::vector<Field>> Fetch(
      std::span<const RowRequest> requests);

  // Whether a call failed in a way that a read without a pin might not: the
  // daemon has restarted or has no lease left, or another replica could answer.
  bool lost() const { return lost_; }

 private:
  const AttributeInfo& InfoOf(ColumnId column) const {
    return graph_.schema[column.type].attributes[column.attribute];
  }
  template <class T>
  absl::StatusOr<T> NoteIfLost(absl::StatusOr<T> result);
  // Returns nothing if RDMA cannot give rows of the pinned attribute.
  absl::StatusOr<std::optional<Array>> FetchByRdma(ColumnId column,
                                                   FeaturesQuery query);

  const RdmaRead& rdma_;
  const Cancelled cancelled_;
  std::shared_ptr<Source> snapshot_;
  Description graph_;
  std::optional<bool> rdma_is_current_;  // See Source::AwaitOwners.
  bool lost_ = false;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_CACHE_PINNED_ROWS_H_
