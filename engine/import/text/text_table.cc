#include "engine/import/text/text_table.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <deque>
#include <system_error>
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
  LineBlock(TextBlock block, const TableInfo& table, const Dialect& dialect)
      : text_(std::move(block.text)), table_(table), dialect_(dialect) {
    first_row = block.first_line;
    size = block.stored_bytes;
    plain_.fill(true);
    for (const char c :
         {'\n', '\r', '\t', ' ', '"', '#', '%', dialect.separator}) {
      plain_[static_cast<uint8_t>(c)] = false;
    }
    plain_[':'] = dialect.separator != kWhitespace;
  }

  absl::Status ForEachRow(Visitor visit) override {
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
      if (number >= dialect_.first_line) {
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
    // Where ids are strings, a line such as "#python,#java" could be a row of
    // hashtags. Refuse to guess if it has as many fields as a row.
    if (Fields fields; text.size() > 1 && absl::ascii_isalnum(text[1]) &&
                       dialect_.separator != kWhitespace &&
                       !dialect_.first_row.empty() &&
                       IsWord(dialect_.first_row[0]) &&
                       Split(text.substr(1), dialect_.separator, fields).ok() &&
                       fields.size() == dialect_.first_row.size()) {
      return Invalid(Quote(text),
                     " may be a comment or data; quote its first field, or put "
                     "a space after the ",
                     text.substr(0, 1));
    }
    return absl::OkStatus();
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
    AG_RETURN_IF_ERROR(Split(line, dialect_.separator, fields_));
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
  const Dialect& dialect_;
  // Whether SplitPlain accepts each byte inside a field.
  std::array<bool, 256> plain_;
  std::vector<Cell> cells_;
  Fields fields_;
  // Owns the text of the current row's cells that had escaped quotes.
  std::deque<std::string> unescaped_;
};

class TextTable final : public Table {
 public:
  TextTable(TextBlocks blocks, Dialect dialect)
      : blocks_(std::move(blocks)), dialect_(std::move(dialect)) {
    info = {.name = blocks_.path(),
            .size = StoredSize(blocks_.path()),
            .names = dialect_.names,
            .first_row = dialect_.first_row,
            .notes = dialect_.notes};
  }

  absl::StatusOr<std::unique_ptr<Block>> Next() override {
    AG_ASSIGN_OR_RETURN(TextBlock block, blocks_.Next());
    if (block.text.empty()) return nullptr;
    return std::make_unique<LineBlock>(std::move(block), info, dialect_);
  }

 private:
  TextBlocks blocks_;
  const Dialect dialect_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Table>> OpenTextTable(
    TextBlocks blocks, const DialectHints& hints) {
  while (true) {
    AG_ASSIGN_OR_RETURN(TextBlock block, blocks.Next());
    Dialect dialect = DetectDialect(block, hints);
    if (dialect.first_line == 0 && !block.text.empty()) continue;
    blocks.PutBack(std::move(block));
    return std::make_shared<TextTable>(std::move(blocks), std::move(dialect));
  }
}

absl::StatusOr<std::shared_ptr<Table>> OpenTextTable(
    const Path& path, const DialectHints& hints) {
  AG_ASSIGN_OR_RETURN(TextBlocks blocks, TextBlocks::Open(path));
  return OpenTextTable(std::move(blocks), hints);
}

absl::StatusOr<uint64_t> TextRow::Count(size_t i, std::string_view what,
                                        uint64_t max) const {
  if (i >= fields.size()) return Invalid(place, ": ", what, " is missing");
  const absl::StatusOr<Integer> value = ToInteger(fields[i]);
  if (value.ok() && *value >= 0 && *value <= max) {
    return static_cast<uint64_t>(*value);
  }
  return Invalid(place, ": ", what, " must be a whole number from 0 to ", max,
                 ", not ", Quote(fields[i]));
}

absl::StatusOr<std::vector<TextRow>> ReadFirstRows(const Path& path,
                                                   size_t max) {
  AG_ASSIGN_OR_RETURN(const auto table,
                      OpenTextTable(path, {.header = Header::kNo}));
  std::vector<TextRow> rows;
  while (rows.size() < max) {
    AG_ASSIGN_OR_RETURN(const auto block, table->Next());
    if (block == nullptr) break;
    AG_RETURN_IF_ERROR(block->ForEachRow([&](Cells cells, uint64_t number) {
      if (rows.size() == max) return absl::OkStatus();
      TextRow& row = rows.emplace_back(table->info.Place(number));
      for (const Cell& cell : cells) row.fields.push_back(ToText(cell));
      return absl::OkStatus();
    }));
  }
  if (rows.empty()) return Invalid(path.native(), ": the file is empty");
  return rows;
}

uint64_t StoredSize(const Path& path) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  return error ? 0 : size;
}

}  // namespace aethergraph
