#ifndef AETHERGRAPH_ENGINE_FORMATS_READ_OPTIONS_H_
#define AETHERGRAPH_ENGINE_FORMATS_READ_OPTIONS_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/features/feature_disk.h"
#include "engine/os/file_system.h"

namespace aethergraph {

enum class Storage : uint8_t {
  kMmap,
  kMemory,
  kIoUring,  // For feature matrices. All else is mapped.
  kAuto,     // kIoUring if they do not fit in memory and it works, else kMmap.
};

// How much of a file is read when it is opened. What is not checked then is
// checked where it is used.
enum class Validation : uint8_t {
  kHeaderOnly,   // That every section fits in the file.
  kOffsetsOnly,  // And that the offsets ascend.
  kFull,         // And checksums, and every id.
  kAuto,         // kFull for a file of up to 512 MiB, else kOffsetsOnly.
};

struct ReadOptions {
  Storage storage = Storage::kMmap;
  Validation validation = Validation::kAuto;
  std::shared_ptr<FeatureDisk> disk = std::make_shared<FeatureDisk>();

  // From the names that users give, such as "auto" and "header_only".
  static absl::StatusOr<ReadOptions> Parse(std::string_view storage,
                                           std::string_view validation,
                                           const DiskOptions& disk = {});

  // Whether feature matrices of this size in all should stay on disk.
  bool KeepsOnDisk(uint64_t bytes) const;

  // Never kAuto.
  Validation ValidationFor(uint64_t file_size) const;
};

absl::StatusOr<Buffer> ReadFile(const Path& path, Storage storage);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_READ_OPTIONS_H_
