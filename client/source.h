#ifndef AETHERGRAPH_CLIENT_SOURCE_H_
#define AETHERGRAPH_CLIENT_SOURCE_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/cancel.h"
#include "engine/sampling/batch.h"
#include "engine/sampling/query.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

struct LeaseName {
  std::string address;
  uint64_t id = 0;
};

// What another process needs to pin a snapshot that is spread over shards.
struct SnapshotName {
  uint64_t epoch = 0;
  uint64_t run = 0;
  std::optional<std::string> tag = {};
  std::vector<LeaseName> leases = {};
};

// A graph, in this process or in a daemon. Both give the same
// bytes and the same errors. Thread-safe.
class Source {
 public:
  virtual ~Source() = default;

  virtual absl::StatusOr<Description> Describe(Cancelled cancelled) = 0;
  virtual absl::StatusOr<Batch> Read(const Query& query,
                                     Cancelled cancelled) = 0;

  // A write that is cancelled or times out may still be applied. To send it
  // again safely, give it a key.
  virtual absl::StatusOr<WriteResult> Write(const WriteBatch& batch,
                                            Cancelled cancelled) = 0;
  virtual absl::Status Checkpoint(Cancelled cancelled) = 0;
  // Unlike Checkpoint, this merges even small changes; see Writer.
  virtual absl::Status Compact(Cancelled cancelled) {
    return Checkpoint(cancelled);
  }

  // Returns a read-only source that stays at the present epoch for as long as
  // it lives.
  virtual absl::StatusOr<std::shared_ptr<Source>> Pin(Cancelled cancelled) = 0;

  // Like Pin, for a caller that can start again if the pin is lost. Copies of a
  // graph then need not stand in for each other.
  virtual absl::StatusOr<std::shared_ptr<Source>> PinBriefly(
      Cancelled cancelled) {
    return Pin(cancelled);
  }

  // Writer describes these three, which only a live graph can do.
  virtual absl::Status Purge(Cancelled) { return ReadOnly(); }
  virtual absl::StatusOr<uint64_t> AddTag(const std::string& /*name*/,
                                          Cancelled) {
    return ReadOnly();
  }
  virtual absl::Status DropTag(const std::string& /*name*/, Cancelled) {
    return ReadOnly();
  }

  // Returns the epoch of each tag. A snapshot has no tags.
  using TagEpochs = std::map<std::string, uint64_t>;
  virtual absl::StatusOr<TagEpochs> ListTags(Cancelled) { return TagEpochs(); }
  // Like Pin, for the epoch that a tag keeps.
  virtual absl::StatusOr<std::shared_ptr<Source>> PinTag(
      const std::string& /*name*/, Cancelled) {
    return absl::FailedPreconditionError("this source has no tags");
  }

  // Makes a copy of the graph at `target`, which must not exist, and returns
  // the copy's epoch. See Store::BackUp and WriteBackup.
  virtual absl::StatusOr<uint64_t> BackUpTo(
      const std::filesystem::path& /*target*/, Cancelled) {
    return absl::FailedPreconditionError("this source cannot be backed up");
  }

  // If this is a daemon's snapshot, returns what another process needs to pin
  // the same one.
  virtual std::optional<LeaseName> lease() const { return std::nullopt; }

  // Only a snapshot on shards has this name, in place of a lease.
  virtual std::optional<SnapshotName> name_on_shards() const {
    return std::nullopt;
  }
  // Whether rows come from several daemons, so that one RowsQuery for several
  // attributes saves round trips.
  virtual bool sharded() const { return false; }
  // If this is a snapshot, waits until RDMA cannot read a row that is older
  // than the snapshot's from any daemon. Returns false if that cannot be made
  // sure.
  virtual absl::StatusOr<bool> AwaitOwners(Cancelled) { return true; }

  // Whether a read ends with work that another thread's sampling could overlap.
  virtual bool waits() const { return false; }

 protected:
  static absl::Status ReadOnly() {
    return absl::FailedPreconditionError("a snapshot is read-only");
  }
};

// The base of what Pin returns.
class PinnedSource : public Source,
                     public std::enable_shared_from_this<PinnedSource> {
 public:
  absl::StatusOr<WriteResult> Write(const WriteBatch&, Cancelled) final {
    return ReadOnly();
  }
  absl::Status Checkpoint(Cancelled) final { return ReadOnly(); }
  absl::StatusOr<std::shared_ptr<Source>> Pin(Cancelled) final {
    return shared_from_this();
  }
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_SOURCE_H_
