#include "client/transport/local_source.h"

#include <utility>

#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/sampling/reader.h"
#include "engine/store/stored_epoch.h"

namespace aethergraph {
namespace {

// Stores the files that `read(piece_bytes, sink)` yields, and returns their
// epoch.
absl::StatusOr<uint64_t> BackUpHere(const Path& target, Cancelled cancelled,
                                    const auto& read) {
  constexpr size_t kPieceBytes = size_t{8} << 20;
  AG_RETURN_IF_ERROR(WriteBackup(target, [&](FileSink sink) {
    return read(kPieceBytes,
                [&](std::string_view name, std::span<const std::byte> bytes) {
                  AG_RETURN_IF_ERROR(CheckCancelled(cancelled));
                  return sink(name, bytes);
                });
  }));
  return StoredEpoch(target);
}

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
  absl::Status Compact(Cancelled) override { return store_->Compact(); }
  absl::Status Purge(Cancelled) override { return store_->Purge(); }
  absl::StatusOr<std::shared_ptr<Source>> Pin(Cancelled) override;

  absl::StatusOr<uint64_t> AddTag(const std::string& name, Cancelled) override {
    return store_->AddTag(name);
  }
  absl::Status DropTag(const std::string& name, Cancelled) override {
    return store_->DropTag(name);
  }
  absl::StatusOr<TagEpochs> ListTags(Cancelled) override {
    return store_->ListTags();
  }
  absl::StatusOr<std::shared_ptr<Source>> PinTag(const std::string& name,
                                                 Cancelled) override;

  absl::StatusOr<uint64_t> BackUpTo(const Path& target,
                                    Cancelled cancelled) override {
    return BackUpHere(target, cancelled,
                      [&](size_t piece_bytes, FileSink sink) {
                        return store_->BackUp(piece_bytes, sink);
                      });
  }

  const Store& store() const { return *store_; }

  absl::StatusOr<std::shared_ptr<Embedded>> WithOwnPool(size_t bytes) const {
    AG_ASSIGN_OR_RETURN(auto pool, BlockPool::Create(bytes));
    return std::make_shared<Embedded>(store_, std::move(pool));
  }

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
  absl::StatusOr<uint64_t> BackUpTo(const Path& target,
                                    Cancelled cancelled) override {
    return BackUpHere(
        target, cancelled, [&](size_t piece_bytes, FileSink sink) {
          return graph_->store().BackUp(*snapshot_, piece_bytes, sink);
        });
  }

  absl::StatusOr<std::shared_ptr<Source>> WithOwnPool(size_t bytes) const {
    AG_ASSIGN_OR_RETURN(auto graph, graph_->WithOwnPool(bytes));
    return std::make_shared<EmbeddedSnapshot>(std::move(graph), snapshot_);
  }

 private:
  const std::shared_ptr<Embedded> graph_;  // Outlives the pin.
  const PinnedSnapshot snapshot_;
};

absl::StatusOr<std::shared_ptr<Source>> Embedded::Pin(Cancelled) {
  return std::make_shared<EmbeddedSnapshot>(shared_from_this(), store_->Pin());
}

absl::StatusOr<std::shared_ptr<Source>> Embedded::PinTag(
    const std::string& name, Cancelled) {
  AG_ASSIGN_OR_RETURN(const PinnedSnapshot snapshot, store_->PinTag(name));
  return std::make_shared<EmbeddedSnapshot>(shared_from_this(), snapshot);
}

}  // namespace

absl::StatusOr<uint64_t> BackUpFiles(const Path& graph, const Path& target,
                                     Cancelled cancelled) {
  return BackUpHere(target, cancelled, [&](size_t piece_bytes, FileSink sink) {
    return ReadBackup(graph, piece_bytes, sink);
  });
}

absl::StatusOr<std::shared_ptr<Source>> LocalSource(
    std::shared_ptr<Store> store, size_t pool_bytes) {
  AG_ASSIGN_OR_RETURN(auto pool, BlockPool::Create(pool_bytes));
  return std::make_shared<Embedded>(std::move(store), std::move(pool));
}

absl::StatusOr<std::shared_ptr<Source>> WithOwnPool(const Source& local,
                                                    size_t pool_bytes) {
  if (const auto* const graph = dynamic_cast<const Embedded*>(&local)) {
    return graph->WithOwnPool(pool_bytes);
  }
  if (const auto* const pin = dynamic_cast<const EmbeddedSnapshot*>(&local)) {
    return pin->WithOwnPool(pool_bytes);
  }
  return Invalid("the graph is not in this process");
}

}  // namespace aethergraph
