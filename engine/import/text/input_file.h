#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_INPUT_FILE_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_INPUT_FILE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "engine/os/file_system.h"

struct gzFile_s;
struct ZSTD_DCtx_s;

namespace aethergraph {

// The bytes of a file or a pipe, which may be compressed with gzip or zstd.
class InputFile {
 public:
  static absl::StatusOr<InputFile> Open(const Path& path);

  // Fills `out`, except at the end. Returns how much it read.
  absl::StatusOr<size_t> Read(std::span<char> out);

  // How far it is into the file as stored.
  uint64_t offset() const;

 private:
  explicit InputFile(gzFile_s* file);
  absl::StatusOr<size_t> ReadStored(std::span<char> out);
  absl::Status Refill(size_t size);
  absl::StatusOr<size_t> ReadZstd(std::span<char> out);

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> zstd_;
  std::string ahead_;  // Read from file_, and used up to used_.
  size_t used_ = 0;
  bool in_frame_ = false;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_INPUT_FILE_H_
