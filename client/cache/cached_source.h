#ifndef AETHERGRAPH_CLIENT_CACHE_CACHED_SOURCE_H_
#define AETHERGRAPH_CLIENT_CACHE_CACHED_SOURCE_H_

#include <memory>
#include <set>
#include <string>

#include "client/cache/feature_cache.h"
#include "client/cache/pinned_rows.h"
#include "client/source.h"

namespace aethergraph {

// Returns the names of the attributes that go through a cache: those that are a
// vector for some node type, and that no edge type has. A single number costs
// less to send than to look up, and a sample takes a name from every type that
// has it or from none.
std::set<std::string> CachedAttributes(const Schema& schema);

// Wraps `graph` for reading, so that those attributes come through `cache`, in
// samples and in FeaturesQuery with `zeros_for_deleted_nodes`. Each read pins
// one epoch while it runs. If `rdma` is given, it fetches what the cache lacks.
std::shared_ptr<Source> WithFeatureCache(std::shared_ptr<Source> graph,
                                         std::shared_ptr<FeatureCache> cache,
                                         std::shared_ptr<CacheStats> stats,
                                         RdmaRead rdma = nullptr);

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_CACHE_CACHED_SOURCE_H_
