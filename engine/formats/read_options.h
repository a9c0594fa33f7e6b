// Options for opening a stored graph. See "Opening" in docs/formats.md.

#ifndef AETHERGRAPH_ENGINE_FORMATS_READ_OPTIONS_H_
#define AETHERGRAPH_ENGINE_FORMATS_READ_OPTIONS_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/features/feature_disk.h"
#include "engine/graph/shard.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// Where the contents of a graph's files are kept while it is open.
enum class Storage : uint8_t {
  kMmap,     // The files are mapped.
  kMemory,   // The files are copied into private memory.
  kIoUring,  // Features are read from disk on demand; the rest is mapped.
  // kIoUring if the features do not fit in memory and io_uring is available,
  // and otherwise kMmap.
  kAuto,
};

// How much of a file is checked when it is opened. Offsets and ids that are not
// checked then are checked where they are used.
enum class Validation : uint8_t {
  kHeaderOnly,   // Checks that every section fits in the file.
  kOffsetsOnly,  // Also checks that the CSR offsets ascend.
  kFull,         // Also checks the checksums and every id.
  kAuto,         // kFull for a file of up to 512 MiB, else kOffsetsOnly.
};

struct ReadOptions {
  Storage storage = Storage::kMmap;
  Validation validation = Validation::kAuto;
  // Opens the columns that stay on disk.
  std::shared_ptr<FeatureDisk> disk = std::make_shared<FeatureDisk>();
  // The rows to hold. The files must be those of this shard or, if they are
  // only read, of the whole graph.
  Shard shard = {};
  // Whether a shard of whole files may copy its rows to memory. If not, or if
  // they would take over half of it, they are read from the mapped files.
  bool copies_own_rows = true;

  // Makes options from the names that users give, such as "auto" and
  // "header_only".
  static absl::StatusOr<ReadOptions> Parse(std::string_view storage,
                                           std::string_view validation,
                                           const DiskOptions& disk = {});

  // Whether feature matrices with a total size of `bytes` should stay on disk.
  bool KeepsOnDisk(uint64_t bytes) const;

  // Returns the level to use for a file of this size. It is never kAuto.
  Validation ValidationFor(uint64_t file_size) const;
};

// Maps the file or, with Storage::kMemory, copies it into memory.
absl::StatusOr<Buffer> ReadFile(const Path& path, Storage storage);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_READ_OPTIONS_H_
