#include "client/rdma/own_pool.h"

#include <utility>

#include "engine/base/status.h"
#include "engine/memory/block_pool.h"

namespace aethergraph {
namespace {

class ClientWithOwnPool final : public RdmaFeatureClient {
 public:
  ClientWithOwnPool(std::shared_ptr<RdmaFeatureClient> client,
                    std::unique_ptr<BlockPool> pool)
      : client_(std::move(client)), pool_(std::move(pool)) {}

  bool Exports(std::string_view node_type,
               std::string_view attribute) const override {
    return client_->Exports(node_type, attribute);
  }
  Stats stats() const override { return client_->stats(); }
  absl::StatusOr<PathInUse> PathTo(int gpu) override {
    return client_->PathTo(gpu);
  }

 private:
  absl::StatusOr<GatheredRows> GatherRows(std::span<const int64_t> ids,
                                          const GatherOptions& options,
                                          Cancelled cancelled) override {
    if (options.gpu != GatheredRows::kHost || options.allocator) {
      return client_->Gather(ids, options, cancelled);
    }
    Buffer block;
    GatherOptions into_block = options;
    into_block.allocator =
        [&](DType dtype, const Shape& shape) -> absl::StatusOr<std::byte*> {
      AG_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(dtype, shape));
      AG_ASSIGN_OR_RETURN(block, pool_->Allocate(size));
      return block.data();
    };
    AG_ASSIGN_OR_RETURN(GatheredRows rows,
                        client_->Gather(ids, into_block, cancelled));
    rows.array.data = std::move(block);
    return rows;
  }

  const std::shared_ptr<RdmaFeatureClient> client_;
  const std::unique_ptr<BlockPool> pool_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<RdmaFeatureClient>> WithOwnPool(
    std::shared_ptr<RdmaFeatureClient> client, size_t pool_bytes) {
  AG_ASSIGN_OR_RETURN(auto pool, BlockPool::Create(pool_bytes));
  return std::make_shared<ClientWithOwnPool>(std::move(client),
                                             std::move(pool));
}

}  // namespace aethergraph
