#include "engine/import/tables/csv_table.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "engine/base/status.h"
#include "engine/import/tables/csv_fields.h"
#include "engine/import/text/columns.h"
#include "engine/import/text/text_table.h"

namespace aethergraph {
namespace {

constexpr size_t kMostColumns = 1 << 16;

// The first line that matters: the header, or else the first row.
struct FirstLine {
  std::string text;  // With its line end.
  uint64_t number = 0;
  size_t offset = 0;  // Where it starts in the first block.
  std::string separator;
  std::vector<std::string> fields = {};
  // Whether a space follows each separator, and so is no part of a field.
  bool padded = false;
  size_t matches = 0;  // How many of the wanted names it has.
};

void SplitFirstLine(const ColumnNames& wanted, FirstLine& line) {
  CsvFields fields(line.text, line.separator);
  line.padded = true;
  for (CsvFields::Field field; !field.last && fields.Next(field);) {
    line.fields.emplace_back(absl::StripAsciiWhitespace(field.text));
    line.padded &=
        field.last ? line.fields.size() > 1 : fields.rest().starts_with(' ');
    if (line.fields.size() > kMostColumns) break;
  }
  const absl::flat_hash_set<std::string_view> names(line.fields.begin(),
                                                    line.fields.end());
  line.matches = std::ranges::count_if(wanted, [&](const ColumnName& column) {
    return column.position == 0 && names.contains(column.name);
  });
}

// Returns the first line that has the most of the wanted names, with the
// separator that shows them. If none has any, it is the first that is not
// blank.
FirstLine FindFirstLine(const TextBlock& block, const TableSpec& spec,
                        const ColumnNames& wanted) {
  constexpr uint64_t kLinesToSearch = 40;
  FirstLine best;
  uint64_t next = block.first_line;
  for (const std::string_view text : absl::StrSplit(block.text, '\n')) {
    const uint64_t number = next;
    next += 1 + std::ranges::count(text, kQuotedBreak);
    if (number > kLinesToSearch && best.number != 0) break;
    if (absl::StripAsciiWhitespace(text).empty()) continue;
    std::vector<std::string> separators = {spec.separator};
    if (spec.separator.empty()) {
      // The first is taken unless another shows more of the names.
      const char likely = DetectSeparator(text, /*comments=*/false);
      const bool any = likely != kWhitespace || text.contains(' ');
      separators = {
          any ? std::string(1, likely) : ",", ",", ";", "\t", "|", " "};
    }
    for (const std::string& separator : separators) {
      FirstLine line = {absl::StrCat(text, "\n"), number,
                        static_cast<size_t>(text.data() - block.text.data()),
                        separator};
      SplitFirstLine(wanted, line);
      if (best.number == 0 || line.matches > best.matches) best = line;
    }
  }
  return best;
}

// Sets `cell` to an integer if that is spelled as `text` again, and else to the
// text. Assigning in place is faster than copying a cell that was just made.
void SetCell(std::string_view text, Cell& cell) {
  constexpr size_t kMostDigits = 18;  // An int64 holds any number of these.
  int64_t value = 0;
  size_t digits = 0;
  if (text.size() <= kMostDigits &&
      (text.size() == 1 || !text.starts_with('0'))) {
    for (; digits < text.size() && text[digits] >= '0' && text[digits] <= '9';
         ++digits) {
      value = value * 10 + (text[digits] - '0');
    }
  }
  if (digits > 0 && digits == text.size()) {
    cell.emplace<int64_t>(value);
  } else {
    cell.emplace<std::string_view>(text);
  }
}

class CsvTable final : public TypedTable {
 public:
  CsvTable(TextBlocks blocks, FirstLine first, bool has_header)
      : blocks_(std::move(blocks)),
        first_(std::move(first)),
        has_header_(has_header) {
    info = {.name = blocks_.path(), .size = StoredSize(blocks_.path())};
    (has_header ? info.names : info.first_row) = first_.fields;
    types.resize(first_.fields.size());
    has_semicolons = first_.separator == ";";
  }

  absl::StatusOr<std::unique_ptr<Block>> Next() override {
    AG_ASSIGN_OR_RETURN(TextBlock block, blocks_.Next());
    if (block.text.empty()) return nullptr;
    return std::make_unique<CsvBlock>(*this, std::move(block));
  }

 private:
  class CsvBlock final : public Block {
   public:
    CsvBlock(const CsvTable& table, TextBlock block)
        : table_(table),
          fields_(std::move(block.text), table.first_.separator),
          cells_(table.types.size()) {
      first_row = block.first_line;
      size = block.stored_bytes;
    }

    absl::Status ForEachRow(Visitor visit) override {
      for (uint64_t number = first_row; !fields_.done();
           number += 1 + fields_.TakeQuotedBreaks()) {
        const absl::Status status = ReadLine(number, visit);
        if (!status.ok()) return At(table_.info.Place(number), status);
      }
      return absl::OkStatus();
    }

   private:
    // Whether the next line is the header, which files that were concatenated
    // have again and again, perhaps after a byte-order mark.
    bool AtHeader() const {
      std::string_view rest = fields_.rest();
      if (rest.starts_with(kByteOrderMark)) {
        rest.remove_prefix(kByteOrderMark.size());
      }
      const std::string& header = table_.first_.text;
      return table_.has_header_ && rest[0] == header[0] &&
             rest.starts_with(header);
    }

    // In a table of one column, a header or a blank line could as well be a
    // row. Without ids, skipping it would move all later rows to other nodes.
    absl::Status CheckSkipped(uint64_t number, bool is_header) const {
      if (cells_.size() != 1 || table_.uses[0] == ColumnUse::kKey ||
          number == table_.first_.number) {
        return absl::OkStatus();
      }
      if (is_header) {
        return Invalid(
            "this may be a value or a repeat of the header; quote only one of "
            "the two, or remove the line");
      }
      if (absl::StripAsciiWhitespace(fields_.rest()).empty()) {
        return absl::OkStatus();
      }
      return Invalid(
          "a blank line may be a missing value; write that as \"\", or remove "
          "the line");
    }

    absl::Status ReadLine(uint64_t number, Visitor visit) {
      const bool is_header = AtHeader();
      const char first_byte = fields_.rest()[0];
      const size_t width = cells_.size();
      size_t count = 0;
      size_t filled = 0;  // One more than the last field that is not empty.
      CsvFields::Field field;
      do {
        if (!fields_.Next(field)) return CsvFields::BadQuotes();
        const size_t i = count++;
        if (!field.text.empty()) filled = count;
        if (i >= width) continue;
        if (!field.quoted && !field.text.empty() &&
            (field.text.front() <= ' ' || field.text.back() <= ' ') &&
            (table_.first_.padded || table_.uses[i] == ColumnUse::kKey)) {
          field.text = absl::StripAsciiWhitespace(field.text);
        }
        SetCell(field.text, cells_[i]);
      } while (!field.last);
      if (is_header || (count == 1 && !field.quoted &&
                        absl::StripAsciiWhitespace(field.text).empty())) {
        return CheckSkipped(number, is_header);
      }
      if (count >= width && filled <= width) return visit(cells_, number);
      if (filled == 0) return absl::OkStatus();
      return Invalid("there are ", count, " fields, but line ",
                     table_.first_.number, " has ", width,
                     first_byte == '#' || first_byte == '%'
                         ? "; to skip comments, set format = \"edges\""
                         : "");
    }

    const CsvTable& table_;
    CsvFields fields_;
    std::vector<Cell> cells_;
  };

  TextBlocks blocks_;
  const FirstLine first_;
  const bool has_header_;
};

// Gives the rows of an edge list, which may be short, a cell for each column.
class EdgeListTable final : public TypedTable {
 public:
  // A row with more than `most` fields is an error.
  EdgeListTable(std::shared_ptr<Table> table, size_t width, size_t most)
      : table_(std::move(table)), most_(most) {
    info = table_->info;
    types.resize(std::max(width, info.names.size()));
  }

  absl::StatusOr<std::unique_ptr<Block>> Next() override {
    AG_ASSIGN_OR_RETURN(std::unique_ptr<Block> block, table_->Next());
    if (block == nullptr) return nullptr;
    return std::make_unique<PaddedBlock>(std::move(block), types.size(), most_);
  }

 private:
  class PaddedBlock final : public Block {
   public:
    PaddedBlock(std::unique_ptr<Block> block, size_t width, size_t most)
        : block_(std::move(block)), width_(width), most_(most) {
      first_row = block_->first_row;
      size = block_->size;
    }

    absl::Status ForEachRow(Visitor visit) override {
      std::vector<Cell> padded;
      return block_->ForEachRow([&](Cells cells, uint64_t row) {
        if (cells.size() > most_) {
          return Invalid("there are ", cells.size(),
                         " fields, but the header has ", most_,
                         "; quote text that has spaces, or to leave the rest "
                         "out, set format = \"edges\"");
        }
        if (cells.size() >= width_) return visit(cells, row);
        padded.assign_range(cells);
        padded.resize(width_);
        return visit(padded, row);
      });
    }

   private:
    const std::unique_ptr<Block> block_;
    const size_t width_;
    const size_t most_;
  };

  const std::shared_ptr<Table> table_;
  const size_t most_;
};

// `blocks` is given if the file has been opened, which a pipe can be only once.
absl::StatusOr<std::shared_ptr<TypedTable>> OpenAsEdgeList(
    const Path& path, std::optional<TextBlocks> blocks, const TableSpec& spec,
    std::optional<bool> header, const ColumnNames& wanted) {
  size_t width = 0;
  for (const ColumnName& column : wanted) {
    width = std::max(width, std::min(column.position, kMostColumns));
  }
  const DialectHints hints = {.header = !header   ? Header::kAuto
                                        : *header ? Header::kYes
                                                  : Header::kNo,
                              .is_header = Columns::IsHeader,
                              .exact_tabs = width > wanted.size(),
                              .separator = spec.separator,
                              .comments = spec.comments};
  AG_ASSIGN_OR_RETURN(auto table, blocks
                                      ? OpenTextTable(*std::move(blocks), hints)
                                      : OpenTextTable(path, hints));
  const size_t names = table->info.names.size();
  const size_t most = spec.as_edge_list || names == 0 ? SIZE_MAX : names;
  return std::make_shared<EdgeListTable>(std::move(table), width, most);
}

}  // namespace

absl::StatusOr<std::shared_ptr<TypedTable>> OpenCsvTable(
    const Path& path, const TableSpec& spec, const ColumnNames& wanted) {
  if (spec.as_edge_list) {
    return OpenAsEdgeList(path, std::nullopt, spec, spec.header, wanted);
  }
  const bool by_name =
      std::ranges::contains(wanted, size_t{0}, &ColumnName::position);
  if (!by_name && !spec.header) {
    return Invalid(spec.place, ": the first line of ", path.native(),
                   " may be a header or a row; set header = true or false");
  }
  const bool has_header = spec.header.value_or(true);
  // TextBlocks knows all the separators that may be found but the bar.
  AG_ASSIGN_OR_RETURN(
      TextBlocks blocks,
      TextBlocks::Open(path, spec.separator.empty() ? "|" : spec.separator,
                       /*has_comments=*/false));
  AG_ASSIGN_OR_RETURN(TextBlock block, blocks.Next());
  FirstLine first =
      FindFirstLine(block, spec, has_header ? wanted : ColumnNames());
  if (first.fields.size() > kMostColumns) {
    return OverLimit(path.native(), ", line ", first.number,
                     ": a table has at most ", kMostColumns, " columns");
  }
  if (first.separator == " ") {
    blocks.PutBack(std::move(block));
    return OpenAsEdgeList(path, std::move(blocks), spec, has_header, wanted);
  }
  // A table without columns would pass for an empty part, and be skipped.
  if (first.number != 0 && first.fields.empty()) {
    return At(absl::StrCat(path.native(), ", line ", first.number),
              CsvFields::BadQuotes());
  }
  const std::string above(absl::StripAsciiWhitespace(
      std::string_view(block.text).substr(0, first.offset)));
  block.text.erase(0, first.number == 0 ? std::string::npos : first.offset);
  block.first_line = first.number;
  blocks.PutBack(std::move(block));
  auto table = std::make_shared<CsvTable>(std::move(blocks), std::move(first),
                                          has_header);
  if (!above.empty()) {
    table->info.notes.push_back("what stands above the header was left out: " +
                                Quote(above));
  }
  return table;
}

}  // namespace aethergraph
