#include "engine/import/line_reader.h"

#include <zlib.h>

#include <algorithm>

#include "engine/base/status.h"

namespace aethergraph {

LineReader::LineReader(gzFile_s* file) : file_(file, gzclose) {}

absl::StatusOr<LineReader> LineReader::Open(const Path& path) {
  gzFile file = gzopen(path.c_str(), "rbe");  // It reads plain files too.
  if (file == nullptr) return SystemError("cannot open");
  LineReader reader(file);
  AG_RETURN_IF_ERROR(reader.Refill());
  if (reader.buffer_.contains('\0')) {
    return Invalid("this is not UTF-8 text; if it is UTF-16, save it as UTF-8");
  }
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (reader.buffer_.starts_with(kByteOrderMark)) {
    reader.begin_ = kByteOrderMark.size();
  }
  return reader;
}

absl::Status LineReader::Refill() {
  buffer_.erase(0, begin_);
  begin_ = 0;
  const size_t kept = buffer_.size();
  buffer_.resize(kept + kMaxLineBytes);
  const int count = gzread(file_.get(), &buffer_[kept], kMaxLineBytes);
  int error = Z_OK;
  const char* cause = gzerror(file_.get(), &error);
  if (error != Z_OK) return Invalid("cannot read ", cause);
  buffer_.resize(kept + count);
  at_end_ = count == 0;
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string_view>> LineReader::Next() {
  ++line_number_;
  while (true) {
    const std::string_view rest = std::string_view(buffer_).substr(begin_);
    const size_t length =
        std::ranges::find_if(rest,
                             [](char c) { return c == '\n' || c == '\r'; }) -
        rest.begin();
    if (length > kMaxLineBytes) {
      return OverLimit("the line is longer than ", kMaxLineBytes, " bytes");
    }
    if (at_end_ && rest.empty()) return std::nullopt;
    // With a byte to spare, so that a CRLF is never cut in two.
    if (at_end_ || length + 1 < rest.size()) {
      begin_ += std::min(rest.size(),
                         length + (rest.substr(length, 2) == "\r\n" ? 2 : 1));
      return rest.substr(0, length);
    }
    AG_RETURN_IF_ERROR(Refill());
  }
}

}  // namespace aethergraph
