// Tells whether two copies of a graph have taken the same writes.
//
// Whenever a process begins to write a durable graph, it starts a run, which
// has a random id. Within a run, each epoch is made only once. So two copies in
// which an epoch belongs to the same run are equal up to that epoch.
//
// For example, a graph is written up to epoch 10 in the run A, and backed up.
// It goes on to epoch 12 in A, while the backup is opened and makes epoch 11 in
// the run B. A follower at (10, A) can follow either; one at (11, A) cannot
// follow the backup.
//
// The runs are stored as cursors, so they travel with the log and the files.

#ifndef AETHERGRAPH_ENGINE_STORE_LINEAGE_H_
#define AETHERGRAPH_ENGINE_STORE_LINEAGE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/formats/data_directory.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

struct Lineage {
  // Older runs are forgotten, and a copy from before them matches nothing.
  static constexpr size_t kMaxRuns = 256;

  // Returns the lineage that the cursors of a graph at `epoch` record.
  static Lineage Of(const Cursors& cursors, uint64_t epoch);

  // Goes on to the next epoch, which `batch` makes.
  void Extend(const WriteBatch& batch);
  void Move(const CursorMove& cursor);

  // Whether `copy` is at one of this lineage's epochs, with the same contents.
  bool Contains(const Lineage& copy) const;

  // Whether the newest epoch was written in a cluster. Only there can the log
  // have a frame that is not committed; see Writer.
  bool InCluster() const;

  // Returns the cursors that record this lineage's start, under `new_identity`.
  std::vector<CursorMove> Found(uint64_t new_identity) const;
  // Returns the cursors with which the next batch starts a run.
  std::vector<CursorMove> StartRun(bool in_cluster) const;

  // A random number that all copies share. It is zero until the graph is first
  // written or followed, so that importing the same input gives the same files.
  uint64_t identity = 0;
  uint64_t epoch = 0;
  // The id of each run, by its first epoch. The earliest is the Fingerprint of
  // the files that the graph had before it had an identity.
  std::map<uint64_t, uint64_t> runs = {};
};

uint64_t NewIdentity();
uint64_t IdentityIn(const Cursors& cursors);

// Makes the cursors those of a graph that is no copy of any other.
void ForgetLineage(Cursors& cursors);

// Returns a hash of the checksums of a directory's files, whose logs these are.
absl::StatusOr<uint64_t> Fingerprint(const Path& directory,
                                     const std::vector<MappedFile>& logs);
// Returns a hash of a bare file's size, and of its first and last bytes.
absl::StatusOr<uint64_t> FingerprintOfBareFile(const Path& path);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_LINEAGE_H_
