#ifndef AETHERGRAPH_ENGINE_IMPORT_LINE_READER_H_
#define AETHERGRAPH_ENGINE_IMPORT_LINE_READER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/base/file_system.h"

struct gzFile_s;

namespace aethergraph {

// The lines of a UTF-8 file, which may be gzipped, may start with a byte-order
// mark, and may end its lines with LF, CRLF or CR.
class LineReader {
 public:
  static constexpr size_t kMaxLineBytes = size_t{1} << 20;

  static absl::StatusOr<LineReader> Open(const Path& path);

  // Valid until the next call. Nothing at the end of the file.
  absl::StatusOr<std::optional<std::string_view>> Next();

  // Of the last line that Next returned or refused, from 1.
  uint64_t line_number() const { return line_number_; }

 private:
  explicit LineReader(gzFile_s* file);
  absl::Status Refill();

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::string buffer_;
  size_t begin_ = 0;
  bool at_end_ = false;
  uint64_t line_number_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_LINE_READER_H_
