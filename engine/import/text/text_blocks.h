#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_TEXT_BLOCKS_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_TEXT_BLOCKS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "engine/import/text/input_file.h"

namespace aethergraph {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// Stands for a line break inside a quoted field.
inline constexpr char kQuotedBreak = '\v';

struct TextBlock {
  std::string text;         // Whole lines, each ending in LF. Empty at the end.
  uint64_t first_line = 1;  // Its number.
  uint64_t stored_bytes = 0;
};

// A UTF-8 file, cut into blocks that can be parsed apart. It may start with a
// byte-order mark, and end its lines with LF, CRLF or CR. Errors name the file.
class TextBlocks {
 public:
  static constexpr size_t kBlockBytes = size_t{1} << 20;
  static constexpr size_t kMaxLineBytes = size_t{64} << 20;

  static absl::StatusOr<TextBlocks> Open(const Path& path);

  absl::StatusOr<TextBlock> Next();
  // Has the next call return this one.
  void PutBack(TextBlock block) { held_ = std::move(block); }

  const Path& path() const { return path_; }

 private:
  TextBlocks(Path path, InputFile file)
      : path_(std::move(path)), file_(std::move(file)) {}

  absl::StatusOr<TextBlock> Read();
  absl::Status Extend(std::string& text);

  Path path_;
  InputFile file_;
  std::optional<TextBlock> held_;
  std::string rest_;  // What followed the last block.
  bool at_end_ = false;
  uint64_t line_ = 1;
  uint64_t offset_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_TEXT_BLOCKS_H_
