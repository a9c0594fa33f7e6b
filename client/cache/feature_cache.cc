#include "client/cache/feature_cache.h"

#include <algorithm>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "engine/base/counters.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

Counter hits("loader_cache_hits_total", "Rows found in a feature cache");
Counter misses("loader_cache_misses_total", "Rows that it had to fetch");

}  // namespace

struct FeatureCache::Table {
  absl::Status Resize(size_t count) {
    if (count == index.slots()) return absl::OkStatus();
    // The index never has a slot that the memory lacks, whichever step fails.
    if (count < index.slots()) index.SetSlots(count);
    AG_RETURN_IF_ERROR(slots->Resize(count));
    index.SetSlots(count);
    return absl::OkStatus();
  }

  bool IsIn(const Schema& schema) const {
    return schema.Check(type).ok() &&
           std::ranges::contains(schema[type].attributes, attribute);
  }

  const TypeId type;
  const AttributeInfo attribute;
  SlotIndex index;
  const std::unique_ptr<Slots> slots;
};

struct FeatureCache::Lookup {
  std::unique_ptr<Delivery> delivery;
  // The rows that the table lacks: their places in the batch, and their ids.
  std::vector<uint32_t> positions = {};
  std::vector<int64_t> missed = {};
};

std::shared_lock<std::shared_mutex> FeatureCache::LockShared() const {
  const std::scoped_lock turn(turnstile_);
  return std::shared_lock(mutex_);
}

std::unique_lock<std::shared_mutex> FeatureCache::LockExclusive() const {
  const std::scoped_lock turn(turnstile_);
  return std::unique_lock(mutex_);
}

uint64_t FeatureCache::bytes() const {
  if (forked()) return 0;
  const auto lock = LockShared();
  uint64_t bytes = 0;
  for (const auto& table : tables_) {
    bytes += table->index.rows() * table->attribute.row_bytes();
  }
  return bytes;
}

absl::Status FeatureCache::Fill(std::span<const Request> requests,
                                PinnedRows& pinned, Batch& batch,
                                CacheStats& stats) {
  AG_ASSIGN_OR_RETURN(const Tables tables, Open(requests, pinned.graph()));
  const uint64_t epoch = pinned.graph().epoch;
  std::vector<Lookup> lookups(requests.size());
  std::vector<Request> lacking(requests.begin(), requests.end());
  for (size_t i = 0; i < requests.size(); ++i) {
    if (tables[i] == nullptr) continue;
    AG_RETURN_IF_ERROR(CatchUp(*tables[i], requests[i].column, pinned));
    AG_ASSIGN_OR_RETURN(lookups[i], LookUp(*tables[i], requests[i].ids, epoch));
    lacking[i].ids = lookups[i].missed;
  }
  AG_ASSIGN_OR_RETURN(std::vector<Field> fields, pinned.Fetch(lacking));
  for (size_t i = 0; i < requests.size(); ++i) {
    const std::span<const int64_t> ids = requests[i].ids;
    const size_t fetched = lacking[i].ids.size();
    if (tables[i] == nullptr) {
      batch.fields.push_back(std::move(fields[i]));
    } else {
      AG_RETURN_IF_ERROR(
          Keep(*tables[i], ids, lacking[i].ids, fields[i].array, epoch));
      AG_RETURN_IF_ERROR(lookups[i].delivery->Finish(
          lookups[i].positions, std::move(fields[i]), batch));
    }
    hits.Add(ids.size() - fetched);
    misses.Add(fetched);
    for (CacheStats* const counts : {&stats, &stats_}) {
      counts->hits += ids.size() - fetched;
      counts->misses += fetched;
    }
  }
  return absl::OkStatus();
}

bool FeatureCache::Follows(const Description& graph) {
  return graph.history == history_ &&
         (tables_.empty() ||
          std::ranges::any_of(tables_, [&](const auto& table) {
            return table->index.first_epoch() <= graph.epoch;
          }));
}

absl::Status FeatureCache::DropTables(const auto& unwanted) {
  for (size_t i = tables_.size(); i-- > 0;) {
    if (!unwanted(*tables_[i])) continue;
    // A batch that is under way may still have the table, and then misses.
    AG_RETURN_IF_ERROR(tables_[i]->Resize(0));
    tables_.erase(tables_.begin() + static_cast<ptrdiff_t>(i));
    budget_is_shared_ = false;
  }
  return absl::OkStatus();
}

absl::StatusOr<FeatureCache::Tables> FeatureCache::Open(
    std::span<const Request> requests, const Description& graph) {
  Tables tables(requests.size());
  const auto lock = LockExclusive();
  if (!Follows(graph)) {
    if (!tables_.empty() && ++passed_over_ < kPatience) return tables;
    AG_RETURN_IF_ERROR(DropTables([](const Table&) { return true; }));
    history_ = graph.history;
  }
  passed_over_ = 0;
  AG_RETURN_IF_ERROR(DropTables([&](const Table& table) {
    return table.index.epoch() < graph.epoch && !table.IsIn(graph.schema);
  }));
  for (size_t i = 0; i < requests.size(); ++i) {
    if (requests[i].ids.empty()) continue;
    AG_ASSIGN_OR_RETURN(tables[i], TableFor(requests[i].column, graph));
  }
  if (!budget_is_shared_) AG_RETURN_IF_ERROR(ShareBudget());
  return tables;
}

absl::StatusOr<std::shared_ptr<FeatureCache::Table>> FeatureCache::TableFor(
    ColumnId column, const Description& graph) {
  const TypeInfo& type = graph.schema[column.type];
  const AttributeInfo& attribute = type.attributes[column.attribute];
  auto found = std::ranges::find_if(tables_, [&](const auto& table) {
    return table->type == column.type && table->attribute == attribute;
  });
  if (found == tables_.end()) {
    found = tables_.insert(
        found, std::make_shared<Table>(
                   column.type, attribute, SlotIndex(graph.epoch),
                   memory_->NewSlots(attribute.row_bytes(), *pool_)));
  }
  // There is room for an eighth more nodes, so that a table is seldom moved.
  if (SlotIndex& index = (*found)->index; index.nodes() < type.count) {
    budget_is_shared_ = false;
    AG_RETURN_IF_ERROR(index.Grow(type.count + type.count / 8));
  }
  return *found;
}

absl::Status FeatureCache::ShareBudget() {
  __uint128_t total = 0;
  for (const auto& table : tables_) {
    total += __uint128_t{table->index.nodes()} * table->attribute.row_bytes();
  }
  // Tables shrink before others grow, so that they stay within the budget.
  for (const bool growing : {false, true}) {
    for (const auto& table : tables_) {
      const __uint128_t nodes = table->index.nodes();
      const size_t slots =
          std::min<uint64_t>(total <= budget_ ? nodes : nodes * budget_ / total,
                             SlotIndex::kMaxSlots);
      if (growing || slots < table->index.slots()) {
        AG_RETURN_IF_ERROR(table->Resize(slots));
      }
    }
  }
  budget_is_shared_ = true;
  return absl::OkStatus();
}

absl::Status FeatureCache::CatchUp(Table& table, ColumnId column,
                                   PinnedRows& pinned) {
  const uint64_t epoch = pinned.graph().epoch;
  auto reading = LockShared();
  const uint64_t since = table.index.epoch();
  reading.unlock();
  if (epoch <= since) return absl::OkStatus();
  AG_ASSIGN_OR_RETURN(const std::optional<Array> changed,
                      pinned.ChangedSince(column, since));
  const auto lock = LockExclusive();
  // Another thread may have advanced the table meanwhile. If it stopped short
  // of this epoch, `changed` names more rows than it needs to, which is safe.
  if (epoch <= table.index.epoch()) return absl::OkStatus();
  if (changed) {
    table.index.Advance(epoch, changed->As<const int64_t>());
  } else {
    table.index.Restart(epoch);
  }
  return absl::OkStatus();
}

absl::StatusOr<FeatureCache::Lookup> FeatureCache::LookUp(
    Table& table, std::span<const int64_t> ids, uint64_t epoch) {
  AG_ASSIGN_OR_RETURN(auto delivery, table.slots->Deliver(ids.size()));
  AG_ASSIGN_OR_RETURN(const Buffer slots,
                      pool_->Allocate(ids.size() * sizeof(uint32_t)));
  std::vector<uint32_t> positions;
  for (size_t first = 0; first < ids.size(); first += delivery->step()) {
    const size_t count = std::min(delivery->step(), ids.size() - first);
    const Buffer part =
        slots.Slice(first * sizeof(uint32_t), count * sizeof(uint32_t));
    const auto lock = LockShared();
    table.index.Find(ids.subspan(first, count), epoch, first,
                     part.As<uint32_t>(), positions);
    if (table.index.slots() > 0) delivery->Copy(first, part);
  }
  std::vector<int64_t> missed(positions.size());
  for (size_t i = 0; i < missed.size(); ++i) missed[i] = ids[positions[i]];
  return Lookup{std::move(delivery), std::move(positions), std::move(missed)};
}

absl::Status FeatureCache::Keep(Table& table, std::span<const int64_t> used,
                                std::span<const int64_t> fetched,
                                const Array& rows, uint64_t epoch) {
  const auto lock = LockExclusive();
  // If memory runs out midway, the index would name slots that are not filled.
  absl::Cleanup forget = [&] { table.index.Restart(table.index.epoch()); };
  table.index.CountUses(used);
  const Placements placed = table.index.Place(fetched, epoch);
  if (!placed.slots.empty()) {
    AG_RETURN_IF_ERROR(table.slots->Write(placed, rows));
  }
  std::move(forget).Cancel();
  return absl::OkStatus();
}

}  // namespace aethergraph
