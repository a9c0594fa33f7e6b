#ifndef AETHERGRAPH_CLIENT_TRANSPORT_LOCAL_SOURCE_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_LOCAL_SOURCE_H_

#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"
#include "client/source.h"
#include "engine/memory/block_pool.h"
#include "engine/store/store.h"

namespace aethergraph {

// A graph in this process.
absl::StatusOr<std::shared_ptr<Source>> LocalSource(
    std::shared_ptr<Store> store, size_t pool_bytes = kDefaultPoolBytes);

// Returns the same graph or snapshot of a LocalSource, with a pool for its
// replies that nobody else uses.
absl::StatusOr<std::shared_ptr<Source>> WithOwnPool(const Source& local,
                                                    size_t pool_bytes);

// Like Source::BackUpTo, for a stored graph that this process has not opened.
absl::StatusOr<uint64_t> BackUpFiles(const Path& graph, const Path& target,
                                     Cancelled cancelled);

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_LOCAL_SOURCE_H_
