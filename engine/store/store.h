#ifndef AETHERGRAPH_ENGINE_STORE_STORE_H_
#define AETHERGRAPH_ENGINE_STORE_STORE_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/formats/graph_io.h"
#include "engine/os/process.h"
#include "engine/store/snapshot.h"
#include "engine/store/write_batch.h"
#include "engine/store/writer.h"

namespace aethergraph {

// Owns a graph, static or live, and publishes it as snapshots. Thread-safe.
class Store {
 public:
  // Static graphs, which refuse writes. Load replays a directory's logs, and
  // changes no file. `indexes` are the directions to replay them in, by default
  // those stored.
  explicit Store(StoredGraph stored);
  static absl::StatusOr<std::shared_ptr<Store>> Load(
      const Path& path, const ReadOptions& options = {},
      std::optional<Indexes> indexes = std::nullopt,
      const Residents& residents = nullptr);

  // Live graphs: one in memory, and a durable one that has the directory to
  // itself. A new or empty directory gets an empty, homogeneous graph.
  static absl::StatusOr<std::shared_ptr<Store>> InMemory(
      const StoredGraph& base, const LiveOptions& options = {});
  static absl::StatusOr<std::shared_ptr<Store>> Open(const Path& directory,
                                                     LiveOptions options = {});

  ~Store();

  // The newest snapshot. The pin must not outlive the store.
  PinnedSnapshot Pin() const { return clock_.Pin(); }

  bool live() const { return live_; }

  // See Writer.
  absl::StatusOr<WriteResult> Write(const WriteBatch& batch);
  absl::Status Checkpoint();

  // Ends the writing of a live graph and unlocks its directory. Reads go on.
  void Close();

  // For a static graph; see StaticGraph::SetAttribute. Earlier pins are
  // unchanged.
  absl::Status SetAttribute(TypeId type, const std::string& name,
                            const Array& values);

  // The newest snapshot, with its changes merged in.
  absl::StatusOr<StoredGraph> Flatten() const;

  absl::Status Save(const Path& path, Indexes indexes = Indexes::kBoth) const;

 private:
  struct Unpublished {};
  explicit Store(Unpublished) {}
  static std::shared_ptr<Store> Live(Recovered state,
                                     std::optional<Writer::Home> home,
                                     LiveOptions options);
  absl::StatusOr<std::shared_ptr<Writer>> writer();

  const HomeProcess home_;
  EpochClock<Snapshot> clock_;
  bool live_ = false;
  std::vector<Receipt> receipts_;  // Of a static graph, kept for saving it.
  std::mutex mutex_;  // Guards writer_, and the publishing of a static graph.
  std::shared_ptr<Writer> writer_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_STORE_H_
