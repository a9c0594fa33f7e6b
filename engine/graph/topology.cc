#include "engine/graph/topology.h"

#include <utility>

#include "engine/base/status.h"
#include "engine/graph/csr_builder.h"
#include "engine/memory/memory.h"
#include "engine/memory/process_budget.h"

namespace aethergraph {

namespace {

bool NeedsWidePositions(const Csr& csr) {
  return csr.num_edges() >= UINT32_MAX;
}

template <class Position>
absl::StatusOr<Buffer> PositionsById(const Csr& csr, Job& job) {
  AG_ASSIGN_OR_RETURN(
      Buffer table, AllocateFor<Position>(csr.id_space.bound, Access::kRandom));
  for (uint64_t position = 0; position < csr.num_edges(); ++position) {
    if (position % (1 << 20) == 0) AG_RETURN_IF_ERROR(job.Advance(0));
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
      indexes_{Lazy(std::move(parts.in)), Lazy(std::move(parts.out))} {}

absl::StatusOr<const Csr*> Topology::Index(
    Direction direction, std::optional<Cancelled> cancelled) const {
  if (const Csr* index = IndexIfBuilt(direction)) return index;
  return indexes_[Slot(direction)].Get(
      [other = any(), times = times_,
       for_reader = cancelled.has_value()](Job& job) -> absl::StatusOr<Csr> {
        if (for_reader) {
          AG_RETURN_IF_ERROR(
              CheckRoomToRead(MemoryToSort(other, !times.empty())));
        }
        return Transpose(other, {times.As<int64_t>()}, job);
      },
      IfLarge(any(), cancelled));
}

absl::StatusOr<std::optional<uint64_t>> Topology::PositionOf(
    Direction direction, uint64_t id,
    std::optional<Cancelled> cancelled) const {
  const Csr& csr = *IndexIfBuilt(direction);
  if (id >= csr.id_space.bound) return std::nullopt;
  if (csr.edge_ids.empty()) {
    return id < csr.num_edges() ? std::optional(id) : std::nullopt;
  }
  const bool wide = NeedsWidePositions(csr);
  const Buffer* table = positions_[Slot(direction)].IfBuilt();
  if (table == nullptr) {
    const auto build = [csr, wide](Job& job) {
      return wide ? PositionsById<uint64_t>(csr, job)
                  : PositionsById<uint32_t>(csr, job);
    };
    AG_ASSIGN_OR_RETURN(
        table, positions_[Slot(direction)].Get(build, IfLarge(csr, cancelled)));
  }
  const uint64_t entry =
      wide ? table->As<uint64_t>()[id] : table->As<uint32_t>()[id];
  return entry == 0 ? std::nullopt : std::optional(entry - 1);
}

absl::StatusOr<const TimeTable*> Topology::Times(Direction direction,
                                                 Cancelled cancelled) const {
  Lazy<TimeTable>& lazy = time_tables_[Slot(direction)];
  if (times_.empty() || lazy.IfBuilt() != nullptr) return lazy.IfBuilt();
  const Csr& csr = *IndexIfBuilt(direction);
  const uint64_t room = 2 * csr.num_edges() * sizeof(int64_t);
  if (room > MemoryLeft()) return OutOfMemory();
  AG_RETURN_IF_ERROR(CheckRoomToRead(room));
  return lazy.Get(
      [csr, times = times_](Job& job) {
        return TimeTable::Build(csr, times.As<int64_t>(), job);
      },
      IfLarge(csr, cancelled));
}

const Csr& Topology::any() const {
  const Csr* out = IndexIfBuilt(Direction::kOut);
  return out != nullptr ? *out : *IndexIfBuilt(Direction::kIn);
}

uint64_t Topology::bytes() const {
  uint64_t total = public_ids_.moved.size();
  for (const Lazy<Csr>& slot : indexes_) {
    if (const Csr* index = slot.IfBuilt()) total += index->bytes();
  }
  return total;
}

}  // namespace aethergraph
