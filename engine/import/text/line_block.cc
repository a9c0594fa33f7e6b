#include "engine/import/text/line_block.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <deque>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// Parses up to 18 leading digits of `text` into `value`, and returns the end of
// them. The first eight are converted together in one 64-bit word, so eight
// bytes at `text` must be readable even if the number is shorter.
const char* ReadDigits(const char* text, int64_t& value) {
  uint64_t bytes = 0;
  std::memcpy(&bytes, text, sizeof(bytes));
  bytes ^= 0x3030303030303030;
  const uint64_t others =
      (bytes | (bytes + 0x0606060606060606)) & 0xf0f0f0f0f0f0f0f0;
  const int digits = std::countr_zero(others) / 8;
  if (digits == 0) return text;
  // Combine adjacent digits into numbers of two digits, then four, then eight.
  bytes <<= 64 - 8 * digits;
  bytes = (bytes * 10 + (bytes >> 8)) & 0x00ff00ff00ff00ff;
  bytes = (bytes * 100 + (bytes >> 16)) & 0x0000ffff0000ffff;
  value = static_cast<uint32_t>(bytes * 10000 + (bytes >> 32));
  const char* end = text + digits;
  for (; end < text + 18 && *end >= '0' && *end <= '9'; ++end) {
    value = value * 10 + (*end - '0');
  }
  return end;
}

// A block of text lines, each of which is a row.
class LineBlock final : public Block {
 public:
  LineBlock(TextBlock block, const TableInfo& table,
            std::shared_ptr<const Dialect> dialect, uint64_t row_offset)
      : text_(std::move(block.text)),
        table_(table),
        shared_dialect_(std::move(dialect)),
        dialect_(*shared_dialect_),
        first_data_row_(row_offset + dialect_.first_line) {
    first_row = row_offset + block.first_line;
    size = block.stored_bytes;
    plain_.fill(true);
    plain_[':'] = dialect_.separator != kWhitespace;
    for (const char c :
         {'\n', '\r', '\t', ' ', '"', '#', '%', dialect_.separator}) {
      plain_[static_cast<uint8_t>(c)] = false;
    }
  }

  absl::Status ForEachRow(Visitor visit) override {
    if (!dialect_.long_separator.empty()) {
      text_ = Shorten(text_, dialect_.long_separator);
    }
    const size_t length = text_.size();
    // Pad the text, because ReadDigits reads eight bytes at a time.
    text_.append(sizeof(uint64_t), '\n');
    const char* const end = text_.data() + length;
    uint64_t next_number = first_row;
    for (const char* line = text_.data(); line < end;) {
      const uint64_t number = next_number++;
      // In files that were concatenated, the byte-order mark and the header can
      // appear again on any line.
      if (std::memcmp(line, kByteOrderMark.data(), kByteOrderMark.size()) ==
          0) {
        line += kByteOrderMark.size();
      }
      const char* next = SplitPlain(line);
      absl::Status status;
      if (next == nullptr) {
        next = std::find(line, end, '\n') + 1;
        next_number += std::count(line, next, kQuotedBreak);
        status = SplitAny({line, next});
      }
      if (number >= first_data_row_) {
        if (status.ok() && cells_.empty()) {
          status = VisitEmpty({line, next}, number, visit);
        } else if (status.ok() && !IsHeader({line, next})) {
          if (dialect_.decimal_comma || dialect_.decimal_point) {
            DisambiguateDecimals();
          }
          status = visit(cells_, number);
        }
        if (!status.ok()) return At(table_.Place(number), status);
      }
      line = next;
    }
    return absl::OkStatus();
  }

 private:
  // Whether `line`, which has been split into `cells_`, repeats the header.
  bool IsHeader(std::string_view line) const {
    return !std::holds_alternative<int64_t>(cells_[0]) &&
           !dialect_.header_line.empty() &&
           absl::StripTrailingAsciiWhitespace(line) == dialect_.header_line;
  }

  // Handles a line without cells: a comment, a blank line or only separators.
  absl::Status VisitEmpty(std::string_view line, uint64_t number,
                          Visitor visit) const {
    const std::string_view text = absl::StripAsciiWhitespace(line);
    if (!StartsComment(text)) {
      const bool is_row =
          !text.empty() || (dialect_.separator == '\t' && line.contains('\t'));
      return dialect_.empty_rows && is_row ? visit({}, number)
                                           : absl::OkStatus();
    }
    if (!dialect_.MayBeRow(text)) return absl::OkStatus();
    return Invalid(Quote(text),
                   " may be a comment or data; say which with --comments yes "
                   "or --comments no");
  }

  // Rewrites "1.000" as "1.0" and "1,250" as "1.250" where the dialect shows
  // the mark to be decimal. ToInteger and ToDouble would refuse them as
  // ambiguous.
  void DisambiguateDecimals() {
    for (Cell& cell : cells_) {
      auto* text = std::get_if<std::string_view>(&cell);
      if (text == nullptr || text->size() < 5) continue;
      const size_t mark = text->size() - 4;
      if (dialect_.decimal_point && text->ends_with(".000") &&
          IsNumber(*text)) {
        text->remove_suffix(2);
      } else if (dialect_.decimal_comma && (*text)[mark] == ',' &&
                 IsNumber(text->substr(0, mark)) &&
                 IsNumber(text->substr(mark + 1))) {
        text_[text->data() - text_.data() + mark] = '.';
      }
    }
  }

  bool IsPlain(char c) const { return plain_[static_cast<uint8_t>(c)]; }

  // The fast path: splits a line with no quotes, padding, comment or empty
  // field into `cells_`, and returns the start of the next line. Returns null
  // for any other line.
  const char* SplitPlain(const char* field) {
    const char separator = dialect_.separator;
    cells_.clear();
    while (true) {
      int64_t value = 0;
      const char* end = ReadDigits(field, value);
      if (!IsPlain(*end) && end != field &&
          (*field != '0' || end == field + 1)) {
        cells_.emplace_back(value);
      } else {
        while (IsPlain(*end)) ++end;
        if (end == field) return nullptr;
        cells_.emplace_back(std::string_view(field, end));
      }
      if (*end == '\n') return end + 1;
      if (*end == '\r') return end + 2;
      if (*end != separator && (*end != '\t' || separator != kWhitespace)) {
        return nullptr;
      }
      field = end + 1;
    }
  }

  // The slow path: splits any line into `cells_`.
  absl::Status SplitAny(std::string_view line) {
    cells_.clear();
    unescaped_.clear();
    AG_RETURN_IF_ERROR(Split(line, dialect_.separator, fields_,
                             dialect_.comments.value_or(true)));
    for (std::string_view field : fields_) {
      if (field.contains("\"\"")) {
        field = unescaped_.emplace_back(
            absl::StrReplaceAll(field, {{"\"\"", "\""}}));
      }
      cells_.emplace_back(field);
    }
    return absl::OkStatus();
  }

  std::string text_;
  const TableInfo& table_;
  const std::shared_ptr<const Dialect> shared_dialect_;
  const Dialect& dialect_;
  const uint64_t first_data_row_;
  // Whether SplitPlain accepts each byte inside a field.
  std::array<bool, 256> plain_;
  std::vector<Cell> cells_;
  Fields fields_;
  // Owns the text of the current row's cells that had escaped quotes.
  std::deque<std::string> unescaped_;
};

}  // namespace

std::unique_ptr<Block> MakeLineBlock(TextBlock block, const TableInfo& table,
                                     std::shared_ptr<const Dialect> dialect,
                                     uint64_t row_offset) {
  return std::make_unique<LineBlock>(std::move(block), table,
                                     std::move(dialect), row_offset);
}

}  // namespace aethergraph
