#include "engine/import/text/text_blocks.h"

#include <algorithm>
#include <span>
#include <string_view>

#include "absl/strings/ascii.h"
#include "engine/base/status.h"
#include "engine/import/text/fields.h"

namespace aethergraph {
namespace {

constexpr size_t kNone = std::string_view::npos;

// Counts the occurrences of `c`. It works in runs short enough for a one-byte
// counter, which lets the compiler vectorize the inner loop.
uint64_t CountChar(std::string_view text, char c) {
  constexpr size_t kRun = 224;
  uint64_t total = 0;
  for (size_t begin = 0; begin < text.size(); begin += kRun) {
    uint8_t count = 0;
    for (const char other : text.substr(begin, kRun)) {
      count += other == c ? 1 : 0;
    }
    total += count;
  }
  return total;
}

// Replaces each CR that no LF follows with an LF. The last byte is left alone,
// since its LF may not have been read yet.
void ReplaceLoneReturns(std::string& text) {
  if (!text.contains('\r')) return;
  char* const bytes = text.data();
  for (size_t i = 0, size = text.size(); i + 1 < size; ++i) {
    bytes[i] = bytes[i] == '\r' && bytes[i + 1] != '\n' ? '\n' : bytes[i];
  }
}

// Replaces the line breaks inside quoted fields with kQuotedBreak. Returns the
// length of the prefix of `text` that is final. That stops short of a line
// whose open quote may be closed by text that has not been read yet.
size_t HideQuotedBreaks(std::string& text, std::string_view separator,
                        bool has_comments, bool at_end) {
  const auto borders_field = [&](char c) {
    return c == ',' || c == ';' || absl::ascii_isspace(c) ||
           separator.contains(c);
  };
  const std::string_view all = text;
  for (size_t open = all.find('"'), next = 0; open != kNone;
       open = all.find('"', next)) {
    next = open + 1;
    if (open > 0 && !borders_field(all[open - 1])) continue;
    const size_t length = QuotedLength(all.substr(open));
    const std::string_view field = all.substr(open, length);
    next = open + std::min(field.size(), field.find('\n'));
    if (!field.contains('\n')) continue;

    const size_t line = all.rfind('\n', open) + 1;
    const std::string_view before = all.substr(line, open - line);
    if (has_comments &&
        (StartsComment(absl::StripLeadingAsciiWhitespace(before)) ||
         before.contains(" # "))) {
      continue;
    }
    if (length == kNone) {
      if (!at_end && field.size() < TextBlocks::kBlockBytes) return line;
    } else if (open + length == all.size() ||
               borders_field(all[open + length])) {
      std::ranges::replace(std::span(text).subspan(open, length), '\n',
                           kQuotedBreak);
      next = open + length;
    }
  }
  return all.size();
}

}  // namespace

absl::StatusOr<TextBlocks> TextBlocks::Open(const Path& path,
                                            std::string_view separator,
                                            bool has_comments) {
  AG_RETURN_IF_ERROR(CheckSeparator(separator));
  AG_ASSIGN_OR_RETURN(InputFile file, At(path.native(), InputFile::Open(path)));
  TextBlocks blocks(path, std::move(file));
  blocks.separator_ = separator;
  blocks.has_comments_ = has_comments;
  AG_RETURN_IF_ERROR(At(path.native(), blocks.Extend(blocks.rest_)));
  if (blocks.rest_.starts_with(kByteOrderMark)) {
    blocks.rest_.erase(0, kByteOrderMark.size());
  }
  return blocks;
}

absl::Status TextBlocks::Extend(std::string& text) {
  // Read little at first, since a shard may be tiny. For a line longer than a
  // block, double the text each time.
  const size_t kept = text.size();
  const size_t wanted =
      std::min(std::max(kept, line_ == 1 ? kBlockBytes / 16 : kBlockBytes),
               kMaxLineBytes + 1 - kept);
  absl::StatusOr<size_t> count;
  // Spare capacity for a final LF, and for parsers that read ahead.
  constexpr size_t kSpare = 16;
  text.resize_and_overwrite(kept + wanted + kSpare, [&](char* data, size_t) {
    count = file_.Read({data + kept, wanted});
    return kept + count.value_or(0);
  });
  AG_RETURN_IF_ERROR(count.status());
  at_end_ = *count < wanted;
  if (at_end_ && !text.empty() && text.back() != '\n') text += '\n';
  return absl::OkStatus();
}

absl::StatusOr<TextBlock> TextBlocks::Read() {
  std::string text = std::exchange(rest_, {});
  size_t end = 0;
  do {
    if (text.size() > kMaxLineBytes) {
      return OverLimit("the line is longer than ", kMaxLineBytes, " bytes");
    }
    if (!at_end_) AG_RETURN_IF_ERROR(Extend(text));
    if (const size_t zero = text.find('\0'); zero != kNone) {
      if (line_ == 1 && text.starts_with("PK\3\4")) {
        return Invalid(
            "this is a zip archive, as .xlsx, .npz and .pt files are; unpack "
            "it, or save the table as CSV");
      }
      if (line_ == 1 && text.starts_with("ARROW1")) {
        return Invalid(
            "this is an Arrow or Feather file; save the table as Parquet or "
            "CSV");
      }
      line_ += CountChar({text.data(), zero}, '\n');
      return Invalid(
          "this is not UTF-8 text: it may be UTF-16, an array, or compressed "
          "by other than gzip or zstd");
    }
    ReplaceLoneReturns(text);
    const size_t final_length =
        HideQuotedBreaks(text, separator_, has_comments_, at_end_);
    end = std::string_view(text.data(), final_length).rfind('\n') + 1;
  } while (end == 0 && !at_end_);

  rest_ = text.substr(end);
  text.resize(end);
  const uint64_t first_line = line_;
  line_ += CountChar(text, '\n') +
           (text.contains('"') ? CountChar(text, kQuotedBreak) : 0);
  const uint64_t before = std::exchange(offset_, file_.offset());
  return TextBlock{std::move(text), first_line, offset_ - before};
}

absl::StatusOr<TextBlock> TextBlocks::Next() {
  if (put_back_) {
    return std::exchange(put_back_, std::nullopt).value_or(TextBlock());
  }
  absl::StatusOr<TextBlock> block = Read();
  return At(absl::StrCat(path_.native(), ", line ", line_), std::move(block));
}

}  // namespace aethergraph
