// Keeps rows of node attributes where batches are going, so that only ids, and
// the rows that it lacks, need to travel. It gives each batch exactly the rows
// of the batch's epoch.
//
// Each attribute of each node type has a table: a SlotIndex, and Slots in some
// CacheMemory. Before a batch reads a table, it asks its snapshot's journal for
// the rows that have changed since the table's epoch, and drops those.
//
// Thread-safe. Invariants:
// 1. All tables are of one history (see ChangeJournal). A batch of another
//    history, or from before the tables began, is fetched in full. After
//    kPatience such batches in a row, the cache starts over with theirs.
// 2. An index and its slots change only together, under the exclusive lock. A
//    row is found and copied under one hold of the shared lock.
// 3. No lock is held while the graph is read.
// 4. The tables share the budget in proportion to their attributes' sizes.

#ifndef AETHERGRAPH_CLIENT_CACHE_FEATURE_CACHE_H_
#define AETHERGRAPH_CLIENT_CACHE_FEATURE_CACHE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cache/cache_memory.h"
#include "client/cache/pinned_rows.h"
#include "engine/memory/block_pool.h"
#include "engine/os/process.h"

namespace aethergraph {

// Counts the rows that batches have found in a cache, and those that they have
// fetched.
struct CacheStats {
  std::atomic<uint64_t> hits = 0;
  std::atomic<uint64_t> misses = 0;
};

class FeatureCache {
 public:
  static constexpr size_t kPatience = 8;

  using Request = RowRequest;

  // Keeps at most `budget` bytes of rows in `memory`. Batches come from `pool`.
  FeatureCache(uint64_t budget, std::shared_ptr<CacheMemory> memory,
               std::unique_ptr<BlockPool> pool)
      : budget_(budget), memory_(std::move(memory)), pool_(std::move(pool)) {}

  // Adds the requested attributes to `batch`, as of the epoch of `pinned`.
  absl::Status Fill(std::span<const Request> requests, PinnedRows& pinned,
                    Batch& batch, CacheStats& stats);

  // Returns the size of the rows that the cache holds.
  uint64_t bytes() const;
  // These count the reads of all its users.
  const CacheStats& stats() const { return stats_; }

  // A forked child must not use the cache, whose lock may be held for ever.
  bool forked() const { return home_.forked(); }

 private:
  struct Table;
  struct Lookup;
  using Tables = std::vector<std::shared_ptr<Table>>;

  // Returns the table for each request. It is null if the rows must be fetched.
  absl::StatusOr<Tables> Open(std::span<const Request> requests,
                              const Description& graph);
  // These four need the exclusive lock.
  bool Follows(const Description& graph);
  absl::Status DropTables(const auto& unwanted);
  absl::StatusOr<std::shared_ptr<Table>> TableFor(ColumnId column,
                                                  const Description& graph);
  absl::Status ShareBudget();

  absl::Status CatchUp(Table& table, ColumnId column, PinnedRows& pinned);
  // Starts to deliver the rows that the table has, and lists the others.
  absl::StatusOr<Lookup> LookUp(Table& table, std::span<const int64_t> ids,
                                uint64_t epoch);
  absl::Status Keep(Table& table, std::span<const int64_t> used,
                    std::span<const int64_t> fetched, const Array& rows,
                    uint64_t epoch);

  // Both pass `turnstile_`, so that readers cannot keep a writer waiting.
  std::shared_lock<std::shared_mutex> LockShared() const;
  std::unique_lock<std::shared_mutex> LockExclusive() const;

  const uint64_t budget_;
  const std::shared_ptr<CacheMemory> memory_;
  const std::unique_ptr<BlockPool> pool_;
  const HomeProcess home_;
  CacheStats stats_;

  mutable std::mutex turnstile_;
  mutable std::shared_mutex mutex_;  // Guards the rest, and every table.
  Tables tables_;
  uint64_t history_ = 0;
  size_t passed_over_ = 0;  // The batches in a row that could not use it.
  bool budget_is_shared_ = true;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_CACHE_FEATURE_CACHE_H_
