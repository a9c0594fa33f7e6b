#ifndef AETHERGRAPH_ENGINE_STORE_STORE_H_
#define AETHERGRAPH_ENGINE_STORE_STORE_H_

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/mutex.h"
#include "engine/formats/graph_io.h"
#include "engine/os/process.h"
#include "engine/store/snapshot.h"
#include "engine/store/write_batch.h"
#include "engine/store/writer.h"

namespace aethergraph {

// Owns a graph, static or live, and publishes it as snapshots. Thread-safe.
class Store {
 public:
  // These two make a static graph, which refuses writes. Load replays a
  // directory's logs, and changes no file. `indexes` are the directions in
  // which the replayed edges are indexed, by default the stored ones.
  explicit Store(StoredGraph stored);
  static absl::StatusOr<std::shared_ptr<Store>> Load(
      const Path& path, const ReadOptions& options = {},
      std::optional<Indexes> indexes = std::nullopt,
      const Residents& residents = nullptr);

  // Makes a static graph that is still being put together. Until its first Pin,
  // nobody has seen its epoch, so SetAttribute does not advance it.
  static std::shared_ptr<Store> Unfinished(StoredGraph stored);

  // These two make a live graph: one in memory, or a durable one that locks its
  // directory. A new or empty directory gets an empty, homogeneous graph.
  static absl::StatusOr<std::shared_ptr<Store>> InMemory(
      const StoredGraph& base, const LiveOptions& options = {});
  static absl::StatusOr<std::shared_ptr<Store>> Open(const Path& directory,
                                                     LiveOptions options = {});

  ~Store();

  // The newest snapshot. The pin must not outlive the store.
  PinnedSnapshot Pin() const {
    if (unfinished_.load()) [[unlikely]] {
      Finish();
    }
    return clock_.Pin();
  }

  // The newest schema. It shows no epoch, so it leaves a graph unfinished.
  Schema schema() const { return clock_.Pin()->schema(); }

  bool live() const { return live_; }

  // These need a live graph. Writer describes them.
  absl::StatusOr<WriteResult> Write(const WriteBatch& batch);
  absl::StatusOr<WriteResult> WriteInTurn(MakeBatch make);
  absl::Status ApplyFrame(uint64_t first_epoch,
                          std::span<const std::byte> frame);
  absl::Status Checkpoint();

  // Ends the writing of a live graph and unlocks its directory. Reads go on.
  void Close();

  // Adds or replaces an attribute of a static graph, as its next epoch. Earlier
  // pins are unchanged. See StaticGraph::SetAttribute.
  absl::Status SetAttribute(TypeId type, const std::string& name,
                            const Array& values);

  // Returns the newest snapshot with its changes merged in, and the idempotency
  // keys and cursors that go with it.
  absl::StatusOr<StoredGraph> Flatten() const;

  absl::Status Save(const Path& path, Indexes indexes = Indexes::kBoth) const;

 private:
  struct Unpublished {};
  explicit Store(Unpublished) {}
  static std::shared_ptr<Store> Live(LiveState state,
                                     std::unique_ptr<WriteLog> log,
                                     LiveOptions options);
  void Finish() const;
  // Returns the writer, or why there is none.
  absl::StatusOr<std::shared_ptr<Writer>> writer();

  const HomeProcess home_;
  EpochClock<Snapshot> clock_;
  bool live_ = false;
  std::shared_ptr<const Receipts> receipts_;  // The writer adds to them.
  mutable std::atomic<bool> unfinished_ = false;
  mutable Mutex mutex_;  // Also held while a static graph publishes an epoch.
  std::shared_ptr<Writer> writer_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_STORE_H_
