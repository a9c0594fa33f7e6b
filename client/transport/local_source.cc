#include "client/transport/local_source.h"

#include <utility>

#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/sampling/reader.h"

namespace aethergraph {
namespace {

class Embedded final : public Source,
                       public std::enable_shared_from_this<Embedded> {
 public:
  Embedded(std::shared_ptr<Store> store, std::unique_ptr<BlockPool> pool)
      : store_(std::move(store)), pool_(std::move(pool)) {}

  absl::StatusOr<Description> Describe(Cancelled) override {
    return aethergraph::Describe(*store_->Pin());
  }
  absl::StatusOr<Batch> Read(const Query& query, Cancelled cancelled) override {
    return ReadAt(*store_->Pin(), query, cancelled);
  }
  absl::StatusOr<WriteResult> Write(const WriteBatch& batch,
                                    Cancelled) override {
    return store_->Write(batch);
  }
  absl::Status Checkpoint(Cancelled) override { return store_->Checkpoint(); }
  absl::StatusOr<std::shared_ptr<Source>> Pin(Cancelled) override;

  absl::StatusOr<Batch> ReadAt(const Snapshot& snapshot, const Query& query,
                               Cancelled cancelled) {
    return reader_.Read(snapshot, query, {*pool_, max_bytes_, cancelled});
  }

 private:
  const std::shared_ptr<Store> store_;
  const std::unique_ptr<BlockPool> pool_;
  const uint64_t max_bytes_ = LargestResult();
  Reader reader_;
};

class EmbeddedSnapshot final : public PinnedSource {
 public:
  EmbeddedSnapshot(std::shared_ptr<Embedded> graph,
                   const PinnedSnapshot& snapshot)
      : graph_(std::move(graph)), snapshot_(snapshot) {}

  absl::StatusOr<Description> Describe(Cancelled) override {
    return aethergraph::Describe(*snapshot_);
  }
  absl::StatusOr<Batch> Read(const Query& query, Cancelled cancelled) override {
    return graph_->ReadAt(*snapshot_, query, cancelled);
  }

 private:
  const std::shared_ptr<Embedded> graph_;  // Outlives the pin.
  const PinnedSnapshot snapshot_;
};

absl::StatusOr<std::shared_ptr<Source>> Embedded::Pin(Cancelled) {
  return std::make_shared<EmbeddedSnapshot>(shared_from_this(), store_->Pin());
}

}  // namespace

absl::StatusOr<std::shared_ptr<Source>> LocalSource(
    std::shared_ptr<Store> store, size_t pool_bytes) {
  AG_ASSIGN_OR_RETURN(auto pool, BlockPool::Create(pool_bytes));
  return std::make_shared<Embedded>(std::move(store), std::move(pool));
}

}  // namespace aethergraph
