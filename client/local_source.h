#ifndef AETHERGRAPH_CLIENT_LOCAL_SOURCE_H_
#define AETHERGRAPH_CLIENT_LOCAL_SOURCE_H_

#include <cstddef>
#include <memory>
#include <utility>

#include "client/source.h"
#include "engine/base/block_pool.h"
#include "engine/base/memory.h"
#include "engine/sampling/reader.h"
#include "engine/store/store.h"

namespace aethergraph {

// A graph in this process.
class LocalSource final : public Source {
 public:
  static absl::StatusOr<std::shared_ptr<LocalSource>> Create(
      std::shared_ptr<Store> store, size_t pool_bytes = kDefaultPoolBytes) {
    AG_ASSIGN_OR_RETURN(auto pool, BlockPool::Create(pool_bytes));
    return std::make_shared<LocalSource>(std::move(store), std::move(pool));
  }

  LocalSource(std::shared_ptr<Store> store, std::unique_ptr<BlockPool> pool)
      : store_(std::move(store)), pool_(std::move(pool)) {}

  Store& store() { return *store_; }

  absl::StatusOr<Description> Describe(Cancelled /*cancelled*/) override {
    return aethergraph::Describe(*store_->Pin());
  }

  absl::StatusOr<Batch> Read(const Query& query, Cancelled cancelled) override {
    return reader_.Read(*store_->Pin(), query, {*pool_, max_bytes_, cancelled});
  }

 private:
  const std::shared_ptr<Store> store_;
  const std::unique_ptr<BlockPool> pool_;
  // Leaves room for the sampler's working memory, which can be nearly as large.
  const uint64_t max_bytes_ = PhysicalMemory() / 3;
  Reader reader_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_LOCAL_SOURCE_H_
