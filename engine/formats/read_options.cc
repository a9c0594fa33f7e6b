#include "engine/formats/read_options.h"

#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

absl::StatusOr<Storage> ParseStorage(std::string_view name) {
  if (name == "auto") return Storage::kAuto;
  if (name == "mmap") return Storage::kMmap;
  if (name == "io_uring") return Storage::kIoUring;
  if (name == "memory") return Storage::kMemory;
  return Invalid("storage must be auto, mmap, memory or io_uring, not ",
                 Quote(name));
}

absl::StatusOr<Validation> ParseValidation(std::string_view name) {
  if (name == "auto") return Validation::kAuto;
  if (name == "header_only") return Validation::kHeaderOnly;
  if (name == "offsets_only") return Validation::kOffsetsOnly;
  if (name == "full") return Validation::kFull;
  return Invalid(
      "validation must be auto, header_only, offsets_only or full, not ",
      Quote(name));
}

}  // namespace

absl::StatusOr<ReadOptions> ReadOptions::Parse(std::string_view storage,
                                               std::string_view validation,
                                               const DiskOptions& disk) {
  ReadOptions options = {.disk = std::make_shared<FeatureDisk>(disk)};
  AG_ASSIGN_OR_RETURN(options.storage, ParseStorage(storage));
  AG_ASSIGN_OR_RETURN(options.validation, ParseValidation(validation));
  return options;
}

bool ReadOptions::KeepsOnDisk(uint64_t bytes) const {
  if (storage != Storage::kAuto) return storage == Storage::kIoUring;
  return bytes > disk->options().cache_bytes.value_or(MemoryLimit() / 2);
}

Validation ReadOptions::ValidationFor(uint64_t file_size) const {
  constexpr uint64_t kLargestFullyChecked = uint64_t{512} << 20;
  if (validation != Validation::kAuto) return validation;
  return file_size <= kLargestFullyChecked ? Validation::kFull
                                           : Validation::kOffsetsOnly;
}

absl::StatusOr<Buffer> ReadFile(const Path& path, Storage storage) {
  AG_ASSIGN_OR_RETURN(Buffer mapped, MapFile(path));
  if (storage != Storage::kMemory) return mapped;
  return CopyOf(mapped.bytes());
}

}  // namespace aethergraph
