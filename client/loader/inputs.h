// What batches are sampled from: seed nodes or links, with their times.

#ifndef AETHERGRAPH_CLIENT_LOADER_INPUTS_H_
#define AETHERGRAPH_CLIENT_LOADER_INPUTS_H_

#include <cstdint>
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
  NodeWeights() = default;  // All alike.
  static absl::StatusOr<NodeWeights> Of(std::span<const double> weights);

  absl::Status Check(uint64_t num_nodes) const;

  // For a query's candidates, so that the weights need not travel with it.
  std::vector<int64_t> Candidates(uint64_t negatives,
                                  uint64_t random_seed) const;

  // The nodes of weight 0, as a query bars them.
  std::string_view barred() const { return barred_; }

 private:
  std::vector<uint64_t> sums_;
  std::string barred_;
};

struct Inputs {
  absl::Status Check(const SamplingOptions& options,
                     const Schema& schema) const;

  // One batch from those at `positions`, which it has as kInputIds.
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

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_LOADER_INPUTS_H_
