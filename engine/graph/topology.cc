#include "engine/graph/topology.h"

#include <utility>

#include "engine/base/status.h"
#include "engine/graph/csr_builder.h"
#include "engine/memory/memory.h"

namespace aethergraph {

namespace {

bool NeedsWidePositions(const Csr& csr) {
  return csr.num_edges() >= UINT32_MAX;
}

template <class Position>
absl::StatusOr<Buffer> PositionsById(const Csr& csr) {
  AG_ASSIGN_OR_RETURN(
      Buffer table, AllocateFor<Position>(csr.id_space.bound, Access::kRandom));
  for (uint64_t position = 0; position < csr.num_edges(); ++position) {
    const uint64_t id = csr.EdgeId(position);
    if (!csr.id_space.Contains(id)) return csr.BadEntry(position);
    if (id != kNoEdgeId) table.As<Position>()[id] = position + 1;
  }
  return table;
}

}  // namespace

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

absl::StatusOr<std::optional<uint64_t>> Topology::PositionOf(
    Direction direction, uint64_t id) const {
  const Csr& csr = *IndexIfBuilt(direction);
  if (id >= csr.id_space.bound) return std::nullopt;
  if (csr.edge_ids.empty()) {
    return id < csr.num_edges() ? std::optional(id) : std::nullopt;
  }
  const bool wide = NeedsWidePositions(csr);
  std::atomic<const Buffer*>& built = built_positions_[Slot(direction)];
  if (built.load(std::memory_order_acquire) == nullptr) {
    const MutexLock lock(ForkSafeMutex<Topology>());
    if (built.load() == nullptr) {
      AG_ASSIGN_OR_RETURN(
          positions_[Slot(direction)],
          wide ? PositionsById<uint64_t>(csr) : PositionsById<uint32_t>(csr));
      built.store(&positions_[Slot(direction)], std::memory_order_release);
    }
  }
  const Buffer& table = *built.load(std::memory_order_acquire);
  const uint64_t entry =
      wide ? table.As<uint64_t>()[id] : table.As<uint32_t>()[id];
  return entry == 0 ? std::nullopt : std::optional(entry - 1);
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
