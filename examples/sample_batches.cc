// One pass over a daemon's graph with the C++ client.
//
//   ./dev exec sample_batches 127.0.0.1:50051

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <vector>

#include "client/loader/loader.h"
#include "client/transport/remote_source.h"
#include "engine/base/status.h"

namespace ag = aethergraph;

absl::Status Run(const char* address) {
  AG_ASSIGN_OR_RETURN(const auto graph, ag::RemoteSource::Connect(address));
  AG_ASSIGN_OR_RETURN(const ag::Description about,
                      graph->Describe(ag::NeverCancelled));
  std::vector<int64_t> seeds(about.schema.node_types[0].count);
  std::iota(seeds.begin(), seeds.end(), 0);
  AG_ASSIGN_OR_RETURN(const ag::Loader loader,
                      ag::Loader::Create(graph, {seeds},
                                         {.sampling = {.fanouts = {{15, 10}}},
                                          .batch_size = 1024,
                                          .shuffle = true}));

  const auto pass = loader.Start(/*seed=*/42, /*epoch=*/0);
  while (true) {
    AG_ASSIGN_OR_RETURN(const std::optional<ag::Batch> batch, pass->Next());
    if (!batch) return absl::OkStatus();
    std::cout << batch->Find({ag::Kind::kNode, 0}, ag::kNodeIds)->rows()
              << " nodes, "
              << batch->Find({ag::Kind::kEdge, 0}, ag::kEdgeIds)->rows()
              << " edges\n";
  }
}

int main(int argc, char** argv) {
  const absl::Status status = Run(argc > 1 ? argv[1] : "127.0.0.1:50051");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
