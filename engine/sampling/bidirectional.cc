#include "engine/sampling/bidirectional.h"

#include "engine/base/status.h"
#include "engine/graph/csr_builder.h"

namespace aethergraph {

absl::StatusOr<ChosenEdges> WithReverses(const ChosenEdges& own,
                                         const ChosenEdges& reverse,
                                         uint64_t num_owners) {
  const uint64_t count = own.size() + reverse.size();
  // Building a CSR sorts the edges. Its edge ids index `own` and then
  // `reverse`.
  AG_ASSIGN_OR_RETURN(
      const Csr sorted,
      BuildCsr({num_owners, kMaxNodes, count, {count}, {}}, [&](auto visit) {
        for (size_t i = 0; i < own.size(); ++i) {
          visit(own.owners[i], own.neighbors[i], i);
        }
        for (size_t i = 0; i < reverse.size(); ++i) {
          visit(reverse.neighbors[i], reverse.owners[i], own.size() + i);
        }
      }));
  ChosenEdges both;
  AG_RETURN_IF_ERROR(both.Resize(count));
  size_t size = 0;
  sorted.ForEachEdge([&](NodeId owner, NodeId neighbor, uint64_t i) {
    if (size > 0 && both.owners[size - 1] == owner &&
        both.neighbors[size - 1] == neighbor) {
      return;
    }
    both.owners[size] = owner;
    both.neighbors[size] = neighbor;
    both.ids[size++] =
        i < own.size() ? own.ids[i] : reverse.ids[i - own.size()];
  });
  both.Truncate(size);
  return both;
}

}  // namespace aethergraph
