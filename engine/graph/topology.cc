#include "engine/graph/topology.h"

#include <utility>

#include "engine/base/status.h"
#include "engine/graph/csr_builder.h"

namespace aethergraph {

absl::StatusOr<Indexes> ParseIndexes(std::string_view name) {
  if (name == "in") return Indexes::kIn;
  if (name == "out") return Indexes::kOut;
  if (name == "both") return Indexes::kBoth;
  return Invalid("index must be in, out or both, not ", Quote(name));
}

Topology::Topology(Parts parts)
    : symmetric_(parts.symmetric),
      times_(std::move(parts.times)),
      public_ids_(std::move(parts.public_ids)),
      indexes_{std::move(parts.in), std::move(parts.out)} {
  for (size_t i = 0; i < indexes_.size(); ++i) {
    if (const std::optional<Csr>& index = indexes_[i]) built_[i] = &*index;
  }
}

absl::StatusOr<const Csr*> Topology::Index(Direction direction) const {
  if (const Csr* index = IndexIfBuilt(direction)) return index;
  const MutexLock lock(ForkSafeMutex<Topology>());
  if (const Csr* index = IndexIfBuilt(direction)) return index;
  Job job;
  AG_ASSIGN_OR_RETURN(Csr transposed,
                      Transpose(any(), {times_.As<int64_t>()}, job));
  const Csr* index = &indexes_[Slot(direction)].emplace(std::move(transposed));
  built_[Slot(direction)].store(index, std::memory_order_release);
  return index;
}

const Csr& Topology::any() const {
  const Csr* out = IndexIfBuilt(Direction::kOut);
  return out != nullptr ? *out : *IndexIfBuilt(Direction::kIn);
}

uint64_t Topology::bytes() const {
  uint64_t total = public_ids_.moved.size();
  for (const auto& slot : built_) {
    if (const Csr* index = slot.load(std::memory_order_acquire)) {
      total += index->bytes();
    }
  }
  return total;
}

}  // namespace aethergraph
