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

// In runs that a byte can count, which the compiler makes vector code of.
uint64_t Count(std::string_view text, char c) {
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

void ReplaceLoneReturns(std::string& text) {
  if (!text.contains('\r')) return;
  char* const bytes = text.data();
  for (size_t i = 0, size = text.size(); i + 1 < size; ++i) {
    bytes[i] = bytes[i] == '\r' && bytes[i + 1] != '\n' ? '\n' : bytes[i];
  }
}

bool BordersField(char c) {
  return c == ',' || c == ';' || absl::ascii_isspace(c);
}

// Hides the line breaks in quoted fields. Returns how much of the text is
// settled: a field may be closed by what has not been read yet.
size_t HideQuotedBreaks(std::string& text, bool at_end) {
  const std::string_view all = text;
  for (size_t open = all.find('"'), next = 0; open != kNone;
       open = all.find('"', next)) {
    next = open + 1;
    if (open > 0 && !BordersField(all[open - 1])) continue;
    const size_t length = QuotedLength(all.substr(open));
    const std::string_view field = all.substr(open, length);
    next = open + std::min(field.size(), field.find('\n'));
    if (!field.contains('\n')) continue;

    const size_t line = all.rfind('\n', open) + 1;
    const std::string_view before = all.substr(line, open - line);
    if (StartsComment(absl::StripLeadingAsciiWhitespace(before)) ||
        before.contains(" # ")) {
      continue;
    }
    if (length == kNone) {
      if (!at_end && field.size() < TextBlocks::kBlockBytes) return line;
    } else if (open + length == all.size() ||
               BordersField(all[open + length])) {
      std::ranges::replace(std::span(text).subspan(open, length), '\n',
                           kQuotedBreak);
      next = open + length;
    }
  }
  return all.size();
}

}  // namespace

absl::StatusOr<TextBlocks> TextBlocks::Open(const Path& path) {
  AG_ASSIGN_OR_RETURN(InputFile file, At(path.native(), InputFile::Open(path)));
  TextBlocks blocks(path, std::move(file));
  AG_RETURN_IF_ERROR(At(path.native(), blocks.Extend(blocks.rest_)));
  if (blocks.rest_.starts_with(kByteOrderMark)) {
    blocks.rest_.erase(0, kByteOrderMark.size());
  }
  return blocks;
}

absl::Status TextBlocks::Extend(std::string& text) {
  // Little at first, since a shard may be tiny; and more for a long line.
  const size_t kept = text.size();
  const size_t wanted =
      std::min(std::max(kept, line_ == 1 ? kBlockBytes / 16 : kBlockBytes),
               kMaxLineBytes + 1 - kept);
  absl::StatusOr<size_t> count;
  constexpr size_t kSpare =
      16;  // For the last LF, and for parsers to look ahead.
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
      line_ += Count({text.data(), zero}, '\n');
      return Invalid(
          "this is not UTF-8 text: it may be UTF-16, an array, or compressed "
          "by other than gzip or zstd");
    }
    ReplaceLoneReturns(text);
    const size_t settled = HideQuotedBreaks(text, at_end_);
    end = std::string_view(text.data(), settled).rfind('\n') + 1;
  } while (end == 0 && !at_end_);

  rest_ = text.substr(end);
  text.resize(end);
  const uint64_t first_line = line_;
  line_ +=
      Count(text, '\n') + (text.contains('"') ? Count(text, kQuotedBreak) : 0);
  const uint64_t before = std::exchange(offset_, file_.offset());
  return TextBlock{std::move(text), first_line, offset_ - before};
}

absl::StatusOr<TextBlock> TextBlocks::Next() {
  if (held_) return std::exchange(held_, std::nullopt).value_or(TextBlock());
  absl::StatusOr<TextBlock> block = Read();
  return At(absl::StrCat(path_.native(), ", line ", line_), std::move(block));
}

}  // namespace aethergraph
