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

// Replaces a line break inside a quoted field, so that every LF in a TextBlock
// ends a row.
inline constexpr char kQuotedBreak = '\v';

struct TextBlock {
  // Whole lines, each ending in LF. Empty at the end of the file.
  std::string text;
  uint64_t first_line = 1;  // The number of the first line in `text`.
  // The bytes of the file that were consumed for this block, before
  // decompression.
  uint64_t stored_bytes = 0;
};

// Cuts a UTF-8 file into blocks of whole lines that can be parsed
// independently. The file may start with a byte-order mark, and may end its
// lines with LF, CRLF or CR. Errors name the file.
class TextBlocks {
 public:
  static constexpr size_t kBlockBytes = size_t{1} << 20;
  static constexpr size_t kMaxLineBytes = size_t{64} << 20;

  // A quoted field may span lines if it lies between the usual separators, or
  // between those of `separator`. In a file that `has_comments`, a quote in a
  // comment opens no field.
  static absl::StatusOr<TextBlocks> Open(const Path& path,
                                         std::string_view separator = {},
                                         bool has_comments = true);

  absl::StatusOr<TextBlock> Next();
  // Makes the next call of Next return `block`.
  void PutBack(TextBlock block) { put_back_ = std::move(block); }

  const Path& path() const { return path_; }

 private:
  TextBlocks(Path path, InputFile file)
      : path_(std::move(path)), file_(std::move(file)) {}

  absl::StatusOr<TextBlock> Read();
  // Appends more of the file to `text`.
  absl::Status Extend(std::string& text);

  Path path_;
  InputFile file_;
  std::string separator_;
  bool has_comments_ = true;
  std::optional<TextBlock> put_back_;  // The block that was given to PutBack.
  std::string rest_;  // Text that was read past the end of the last block.
  bool at_end_ = false;
  uint64_t line_ = 1;    // The number of the next block's first line.
  uint64_t offset_ = 0;  // The file's offset when the last block was made.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_TEXT_BLOCKS_H_
