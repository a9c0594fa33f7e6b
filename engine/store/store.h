#ifndef AETHERGRAPH_ENGINE_STORE_STORE_H_
#define AETHERGRAPH_ENGINE_STORE_STORE_H_

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/mutex.h"
#include "engine/formats/backup.h"
#include "engine/formats/graph_io.h"
#include "engine/os/process.h"
#include "engine/store/snapshot.h"
#include "engine/store/tags.h"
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
  // Like Load, for the epoch that a tag of the directory keeps.
  static absl::StatusOr<std::shared_ptr<Store>> LoadTag(
      const Path& directory, const std::string& name,
      const ReadOptions& options = {},
      std::optional<Indexes> indexes = std::nullopt);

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

  // A static graph has the tags that its directory has now.
  absl::StatusOr<TagEpochs> ListTags() const { return tags_->List(); }
  absl::StatusOr<PinnedSnapshot> PinTag(const std::string& name) const {
    return tags_->Pin(name);
  }

  bool live() const { return live_; }

  // Returns the lineage of one of this store's snapshots, with at least one
  // run. A static graph that has none stored gives its Fingerprint if it is a
  // shard, and otherwise zero.
  Lineage LineageOf(const Snapshot& snapshot) const;

  // These need a live graph. Writer describes them.
  absl::StatusOr<WriteResult> Write(const WriteBatch& batch);
  absl::StatusOr<WriteResult> WriteInTurn(MakeBatch make);
  absl::Status Checkpoint();
  absl::Status Compact();
  absl::Status Purge();
  absl::StatusOr<uint64_t> AddTag(const std::string& name);
  absl::Status DropTag(const std::string& name);

  // Returns the writer, for what only copies need, or why there is none.
  absl::StatusOr<std::shared_ptr<Writer>> writer();

  // Allocates room for the rows of a write. A durable graph puts them in a
  // temporary file of its directory if they would take much of the memory.
  absl::StatusOr<Buffer> AllocateRows(size_t size) const;

  // Ends the writing of a live graph and unlocks its directory. Reads go on.
  void Close();

  // Adds or replaces an attribute of a static graph, as its next epoch. Earlier
  // pins are unchanged. See StaticGraph::SetAttribute.
  absl::Status SetAttribute(TypeId type, const std::string& name,
                            const Array& values);
  // Adds a node type to a static graph, in the same way.
  absl::Status AddNodeType(const std::string& name, uint64_t count);

  // Returns the newest snapshot with its changes merged in, and the idempotency
  // keys and cursors that go with it.
  absl::StatusOr<StoredGraph> Flatten() const;

  absl::Status Save(const Path& path, Indexes indexes = Indexes::kBoth) const;

  // Passes the files of a copy of the graph to `sink`, as ReadBackup does. For
  // a durable graph they are its own files, with its tags.
  absl::Status BackUp(size_t piece_bytes, FileSink sink) const;
  // Does the same for one of this store's snapshots. The copy has that epoch
  // and nothing else: no log, no tag, and no byte of what had been deleted.
  absl::Status BackUp(const Snapshot& snapshot, size_t piece_bytes,
                      FileSink sink) const;

 private:
  // Publishes a static graph's next epoch, unless `change` fails.
  absl::Status ChangeStatic(
      absl::FunctionRef<absl::Status(StaticGraph&)> change);

  struct Unpublished {};
  explicit Store(Unpublished) {}
  static std::shared_ptr<Store> Live(LiveState state,
                                     std::unique_ptr<WriteLog> log,
                                     LiveOptions options,
                                     StoredFiles base_files = {});
  static absl::StatusOr<std::shared_ptr<Store>> Static(
      DirectoryContents contents, std::optional<Indexes> indexes,
      const Residents& residents);
  void Finish() const;
  absl::StatusOr<StoredGraph> Flatten(const Snapshot& snapshot,
                                      DropRows drop) const;

  const HomeProcess home_;
  EpochClock<Snapshot> clock_;
  std::unique_ptr<Tags> tags_ = Tags::InMemory();
  bool live_ = false;
  uint64_t fingerprint_ = 0;  // Stands in while the cursors have no run.
  Path directory_;            // Empty unless the graph is live and durable.
  std::shared_ptr<const Receipts> receipts_;  // The writer adds to them.
  mutable std::atomic<bool> unfinished_ = false;
  mutable Mutex mutex_;  // Also held while a static graph publishes an epoch.
  std::shared_ptr<Writer> writer_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_STORE_H_
