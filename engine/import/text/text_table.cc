#include "engine/import/text/text_table.h"

#include <algorithm>
#include <optional>
#include <system_error>
#include <utility>

#include "engine/base/status.h"
#include "engine/import/text/line_block.h"
#include "engine/import/text/parts.h"

namespace aethergraph {
namespace {

// A file whose dialect has been detected.
struct TextFile {
  static absl::StatusOr<TextFile> Open(TextBlocks blocks,
                                       const DialectHints& hints) {
    while (true) {
      AG_ASSIGN_OR_RETURN(TextBlock block, blocks.Next());
      Dialect dialect = DetectDialect(block, hints);
      if (dialect.first_line == 0 && !block.text.empty()) continue;
      if (const std::string_view rival = dialect.rival_separator;
          !rival.empty()) {
        return Invalid(blocks.path().native(), ": if ", Quote(rival),
                       " separates the fields, pass --separator '", rival,
                       "'; if it is a part of them, --separator ' '");
      }
      blocks.PutBack(std::move(block));
      return TextFile{std::move(blocks),
                      std::make_shared<Dialect>(std::move(dialect))};
    }
  }

  static absl::StatusOr<TextFile> Open(const Path& path,
                                       const DialectHints& hints) {
    AG_ASSIGN_OR_RETURN(TextBlocks blocks,
                        TextBlocks::Open(path, hints.separator));
    return Open(std::move(blocks), hints);
  }

  bool is_empty() const { return dialect->first_line == 0; }

  TableInfo Info() const {
    return {.name = blocks.path(),
            .size = StoredSize(blocks.path()),
            .names = dialect->names,
            .first_row = dialect->first_row,
            .notes = dialect->notes,
            .sample = dialect->sample};
  }

  absl::StatusOr<std::unique_ptr<Block>> Next(const TableInfo& table,
                                              uint64_t row_offset) {
    AG_ASSIGN_OR_RETURN(TextBlock block, blocks.Next());
    if (block.text.empty()) return nullptr;
    return MakeLineBlock(std::move(block), table, dialect, row_offset);
  }

  TextBlocks blocks;
  std::shared_ptr<Dialect> dialect;
};

class FileTable final : public Table {
 public:
  explicit FileTable(TextFile file) : file_(std::move(file)) {
    info = file_.Info();
  }

  absl::StatusOr<std::unique_ptr<Block>> Next() override {
    return file_.Next(info, 0);
  }

 private:
  TextFile file_;
};

// The parts of a folder, one after another. Only one is open at a time.
class FolderTable final : public Table {
 public:
  static absl::StatusOr<std::shared_ptr<Table>> Open(
      const Path& folder, const DialectHints& hints) {
    AG_ASSIGN_OR_RETURN(Parts parts, ListParts(folder));
    std::vector<std::pair<uint64_t, Path>> by_size;
    uint64_t size = 0;
    for (const std::string& name : parts.files) {
      size +=
          by_size.emplace_back(StoredSize(folder / name), folder / name).first;
    }
    std::ranges::stable_sort(by_size, std::greater(),
                             [](const auto& part) { return part.first; });
    // A small part may have too few lines to show whether one is a header.
    std::optional<TextFile> model;
    for (size_t i = 0; !model || (model->is_empty() && i < by_size.size());
         ++i) {
      AG_ASSIGN_OR_RETURN(model, TextFile::Open(by_size[i].second, hints));
    }
    auto table = std::make_shared<FolderTable>(*model, hints);
    table->info.name = folder;
    table->info.size = size;
    table->info.parts = std::move(parts.files);
    if (!parts.partition_columns.empty()) {
      table->info.notes.push_back(
          "left out, as columns that only the names of folders give: " +
          QuoteSome(parts.partition_columns));
    }
    return table;
  }

  FolderTable(const TextFile& model, DialectHints hints)
      : model_path_(model.blocks.path()),
        model_(*model.dialect),
        hints_(std::move(hints)) {
    info = model.Info();
    if (!model_.names.empty()) hints_.header = Header::kYes;
    hints_.may_lack_separator = false;
    hints_.separator = model_.long_separator.empty()
                           ? std::string(1, model_.separator)
                           : model_.long_separator;
  }

  absl::StatusOr<std::unique_ptr<Block>> Next() override {
    while (true) {
      if (part_) {
        AG_ASSIGN_OR_RETURN(
            std::unique_ptr<Block> block,
            part_->Next(info, (opened_ - 1) * TableInfo::kRowsPerPart));
        if (block != nullptr) return block;
      }
      if (opened_ == info.parts.size()) return nullptr;
      AG_ASSIGN_OR_RETURN(
          part_,
          TextFile::Open(Path(info.name) / info.parts[opened_++], hints_));
      AG_RETURN_IF_ERROR(Conform(*part_));
    }
  }

 private:
  // Gives `part` the model's dialect. Fails if their headers differ.
  absl::Status Conform(TextFile& part) const {
    if (part.is_empty() || part.blocks.path() == model_path_) {
      *part.dialect = model_;
      return absl::OkStatus();
    }
    const std::string& path = part.blocks.path().native();
    Dialect& own = *part.dialect;
    if (own.names != model_.names) {
      const auto describe = [](const Dialect& dialect) {
        return dialect.names.empty() ? "no header" : QuoteSome(dialect.names);
      };
      return Invalid(path, " starts with ", describe(own), ", but ",
                     model_path_.native(), " with ", describe(model_),
                     "; all parts need the same header, or none");
    }
    const std::vector<std::string>& row = own.first_row;
    if (hints_.header == Header::kAuto && row == model_.first_row &&
        (std::ranges::none_of(row, IsNumber) ||
         (row.size() > 1 && row[0] == "0" && row[1] == "1"))) {
      return Invalid(path, " and ", model_path_.native(), " both start with ",
                     QuoteSome(row),
                     "; say whether that is a header with --header");
    }
    const uint64_t first_line = own.names.empty() ? 1 : own.first_line;
    own = model_;
    own.first_line = first_line;
    return absl::OkStatus();
  }

  const Path model_path_;  // The part that the dialect was detected from.
  const Dialect model_;
  DialectHints hints_;
  std::optional<TextFile> part_;
  size_t opened_ = 0;  // How many parts have been opened.
};

}  // namespace

absl::StatusOr<std::shared_ptr<Table>> OpenTextTable(
    TextBlocks blocks, const DialectHints& hints) {
  AG_ASSIGN_OR_RETURN(TextFile file, TextFile::Open(std::move(blocks), hints));
  return std::make_shared<FileTable>(std::move(file));
}

absl::StatusOr<std::shared_ptr<Table>> OpenTextTable(
    const Path& path, const DialectHints& hints) {
  if (std::error_code error; std::filesystem::is_directory(path, error)) {
    return FolderTable::Open(path, hints);
  }
  AG_ASSIGN_OR_RETURN(TextFile file, TextFile::Open(path, hints));
  return std::make_shared<FileTable>(std::move(file));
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
