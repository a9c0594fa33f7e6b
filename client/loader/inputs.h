// What a loader cuts into batches: seed nodes or links, or the arrays of any
// other query.

#ifndef AETHERGRAPH_CLIENT_LOADER_INPUTS_H_
#define AETHERGRAPH_CLIENT_LOADER_INPUTS_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/source.h"

namespace aethergraph {

// How likely each node is to be an end of a negative link.
class NodeWeights {
 public:
  NodeWeights() = default;  // All nodes are equally likely.
  static absl::StatusOr<NodeWeights> Of(std::span<const double> weights);

  absl::Status Check(uint64_t num_nodes) const;

  // Draws the candidates for a query's negatives, so that the weights need not
  // travel with it.
  std::vector<int64_t> Candidates(uint64_t negatives,
                                  uint64_t random_seed) const;

  // Returns the nodes of weight 0, as the bitmap that a SampleQuery takes.
  std::string_view barred() const { return barred_; }

 private:
  std::vector<uint64_t> sums_;
  std::string barred_;
};

// The seed nodes or links to sample from, with their times.
struct Inputs {
  absl::Status Check(const SamplingOptions& options,
                     const Schema& schema) const;

  // Samples one batch from the inputs at `positions`, and adds those as
  // kInputIds.
  absl::StatusOr<Batch> Sample(Source& source, const SamplingOptions& options,
                               std::span<const int64_t> positions,
                               uint64_t random_seed, Cancelled cancelled) const;

  // As in SampleQuery.
  std::vector<int64_t> seeds;
  std::vector<int64_t> destinations = {};
  std::vector<int64_t> times = {};
  NodeWeights source_weights = {};
  NodeWeights destination_weights = {};
};

// Any query but a SampleQuery, to be asked a part at a time.
struct QueryInputs {
  // Returns the number of inputs, after checking `per_input`.
  absl::StatusOr<size_t> Count() const;

  // Asks the query for the inputs at `positions`, and adds those as kInputIds.
  // If the query has a member `random_seed`, that is set too.
  absl::StatusOr<Batch> Read(Source& source, std::span<const int64_t> positions,
                             uint64_t random_seed, Cancelled cancelled) const;

  // The pointer must also keep the query's arrays alive.
  std::shared_ptr<const Query> query;
  // The names of the query's int64 arrays that have an entry for each input,
  // such as {"src", "dst"} for a HasEdgesQuery.
  std::vector<std::string> per_input;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_LOADER_INPUTS_H_
