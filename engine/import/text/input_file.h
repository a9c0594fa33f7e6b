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

// Reads a file or a pipe from start to end, and decompresses it if it is in
// gzip or zstd format.
class InputFile {
 public:
  static absl::StatusOr<InputFile> Open(const Path& path);

  // Fills `out` and returns the number of bytes read, which is less than its
  // size only at the end of the input.
  absl::StatusOr<size_t> Read(std::span<char> out);

  // The number of bytes consumed from the file, before decompression.
  uint64_t offset() const;

 private:
  explicit InputFile(gzFile_s* file);
  // Reads through zlib, which decompresses gzip and passes all else through.
  absl::StatusOr<size_t> ReadThroughZlib(std::span<char> out);
  // Replaces the contents of `buffer_` with the next `size` bytes or fewer.
  absl::Status Refill(size_t size);
  absl::StatusOr<size_t> ReadZstd(std::span<char> out);

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  // Null unless the input is in zstd format.
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> zstd_;
  std::string buffer_;     // Bytes that were read ahead from `file_`.
  size_t used_ = 0;        // How many bytes of `buffer_` have been consumed.
  bool in_frame_ = false;  // Whether a zstd frame is partly decoded.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_INPUT_FILE_H_
