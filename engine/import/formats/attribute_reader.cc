#include "engine/import/formats/attribute_reader.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "engine/base/mutex.h"
#include "engine/base/status.h"
#include "engine/formats/coding.h"
#include "engine/formats/column_file.h"
#include "engine/import/building/floats.h"
#include "engine/import/building/labels.h"
#include "engine/import/formats/arrow_table.h"
#include "engine/import/formats/npy.h"
#include "engine/import/text/id_suspects.h"
#include "engine/import/text/row_layout.h"
#include "engine/import/text/text_table.h"
#include "engine/memory/numbers.h"

namespace aethergraph {
namespace {

using Doubts = AttributeRows::Doubts;

absl::Status NoValues(const TableInfo& table) {
  return Invalid(table.name, ": there are no values in the file");
}

RowLayout::Use UseOf(const AttributeFile& file, const ImportOptions& options) {
  using Use = RowLayout::Use;
  if (std::ranges::contains(file.is_labels ? options.features : options.labels,
                            file.path, &NodeFile::path)) {
    return file.is_labels ? Use::kLabelsOfBoth : Use::kFeaturesOfBoth;
  }
  return file.is_labels ? Use::kLabels : Use::kFeatures;
}

// Whether the fields are "0", "1", "2" and so on.
bool CountsFromZero(std::span<const std::string> fields) {
  return !fields.empty() &&
         std::ranges::equal(fields, std::views::iota(size_t{0}, fields.size()),
                            {}, {}, [](size_t i) { return absl::StrCat(i); });
}

// Rows become q8 only once they are in their places; see GraphBuilder.
std::optional<DType> TypeToRead(const ImportOptions& options) {
  return options.feature_dtype == DType::kQ8 ? std::nullopt
                                             : options.feature_dtype;
}

// Counts what a column that is left out as text really holds.
struct TextTally {
  void Add(const Cell& cell, uint64_t row) {
    if (IsText(cell)) {
      ++texts;
    } else if (!std::isnan(ToDouble(cell).value_or(NAN))) {
      ++numbers;
      first_number = std::min(first_number, row);
    }
  }

  void Add(const TextTally& other) {
    texts += other.texts;
    numbers += other.numbers;
    first_number = std::min(first_number, other.first_number);
  }

  uint64_t texts = 0;
  uint64_t numbers = 0;
  uint64_t first_number = UINT64_MAX;  // The row of the first number.
};

// Reads an attribute from a text or Parquet table, parsing blocks in parallel.
class TableReader {
 public:
  TableReader(const AttributeFile& file, RowLayout layout,
              GraphBuilder& builder)
      : file_(file),
        layout_(std::move(layout)),
        builder_(builder),
        dtype_(TypeToRead(builder.options()).value_or(DType::kFloat32)),
        tallies_(layout_.texts.size()) {}

  absl::StatusOr<AttributeRows> Read(const std::shared_ptr<Table>& table) && {
    Job& job = builder_.job();
    job.Begin(file_.is_labels ? "reading labels" : "reading features",
              table->info.size);
    AG_RETURN_IF_ERROR(ScanTables(
        1, [&](size_t) { return table; },
        [&](const ScannedBlock& scanned) { return ReadBlock(scanned); }, job));
    const MutexLock lock(mutex_);
    if (pieces_.empty()) return NoValues(table->info);
    // A name may look like a number, but a column of mostly numbers is damaged.
    for (size_t i = 0; i < tallies_.size(); ++i) {
      if (tallies_[i].numbers <= tallies_[i].texts) continue;
      return Invalid(table->info.Place(tallies_[i].first_number), ": column ",
                     layout_.texts[i].position + 1,
                     " has a number here, as in most rows, but starts with ",
                     Quote(layout_.texts[i].example), ", which is none");
    }
    AG_RETURN_IF_ERROR(IdSuspects::Judge(suspects_, layout_, table->info));
    std::ranges::sort(pieces_, {}, &AttributeRows::Piece::position);
    AttributeRows rows = {table->info,
                          {file_.attribute, dtype_, {layout_.values.size()}},
                          std::move(pieces_),
                          layout_.id.has_value(),
                          file_.is_labels};
    rows.may_have_header =
        file_.node_type && !rows.has_ids && rows.table.names.empty() &&
        rows.table.parts.empty() && CountsFromZero(rows.table.first_row);
    if (file_.node_type) {
      rows.doubts = layout_.id_is_unsure ? Doubts::kRefuse : Doubts::kNote;
    }
    if (first_missing_.value) {
      rows.table.notes.push_back(
          absl::StrCat(rows.table.Row(*first_missing_.value),
                       " is the first with a missing value; those are NaN",
                       file_.is_labels ? " or -1" : ""));
    }
    if (file_.is_labels) AG_RETURN_IF_ERROR(labels_.Finish(rows));
    return rows;
  }

 private:
  absl::Status ReadBlock(const ScannedBlock& scanned) {
    const uint32_t type = file_.node_type.value_or(0);
    Numbering::Tokens ids(builder_.numbering(type), Numbering::Role::kNode,
                          scanned);
    Labels::Values labels(labels_, scanned);
    std::vector<uint64_t> row_numbers;
    std::vector<std::byte> features;
    Earliest<uint64_t> missing;
    uint64_t empty_at_end = 0;
    IdSuspects suspects(layout_, scanned.position());
    std::vector<TextTally> tallies(layout_.texts.size());
    AG_RETURN_IF_ERROR(scanned.block.ForEachRow([&](Cells cells, uint64_t row) {
      if (cells.empty() && layout_.id) return absl::OkStatus();
      empty_at_end = cells.empty() ? empty_at_end + 1 : 0;
      // Missing cells at the end of a row are left off. Accept a short row if
      // it is empty, if a header gives the width, or if it is an id without its
      // label.
      const bool may_be_short = cells.empty() || !scanned.table.names.empty() ||
                                (file_.is_labels && layout_.id);
      if (cells.size() > layout_.width ||
          (cells.size() < layout_.width && !may_be_short)) {
        return Invalid("expected ", layout_.width, " fields, but there are ",
                       cells.size());
      }
      const auto cell = [&](size_t i) {
        return i < cells.size() ? cells[i] : Cell();
      };
      for (size_t i = 0; i < tallies.size(); ++i) {
        tallies[i].Add(cell(layout_.texts[i].position), row);
      }
      if (!cells.empty()) suspects.Add(cells);
      row_numbers.push_back(row);
      if (layout_.id) AG_RETURN_IF_ERROR(ids.Add(cell(*layout_.id), row));
      if (!file_.is_labels) {
        features.resize(row_numbers.size() * layout_.values.size() *
                        SizeOf(dtype_));
      }
      for (size_t left = layout_.values.size();
           const size_t i : layout_.values) {
        const absl::Status status =
            file_.is_labels
                ? labels.Add(cell(i), row)
                : StoreFeature(
                      cell(i),
                      &features[features.size() - left-- * SizeOf(dtype_)]);
        if (!status.ok()) return InColumn(scanned.table, i, status);
        if (IsMissing(cell(i))) missing.Offer({row, {0, row}});
      }
      return absl::OkStatus();
    }));
    if (row_numbers.empty()) return absl::OkStatus();

    AttributeRows::Piece piece = {scanned.position(), row_numbers.size(), {}};
    piece.empty_at_end = empty_at_end;
    Slabs& slabs = builder_.slabs();
    AG_ASSIGN_OR_RETURN(piece.values, file_.is_labels
                                          ? std::move(labels).Finish(slabs)
                                          : slabs.Store(features));
    if (layout_.id) {
      AG_ASSIGN_OR_RETURN(const std::vector<NodeId> tokens,
                          std::move(ids).Finish());
      AG_ASSIGN_OR_RETURN(piece.nodes, builder_.StoreTokens(type, tokens));
      AG_ASSIGN_OR_RETURN(piece.row_numbers, slabs.Store(row_numbers));
    }
    const MutexLock lock(mutex_);
    pieces_.push_back(std::move(piece));
    first_missing_.Offer(missing);
    suspects_.push_back(std::move(suspects));
    for (size_t i = 0; i < tallies.size(); ++i) tallies_[i].Add(tallies[i]);
    return absl::OkStatus();
  }

  absl::Status InColumn(const TableInfo& table, size_t column,
                        const absl::Status& status) const {
    const bool may_be_text = file_.node_type && table.names.empty() &&
                             column < table.first_row.size() &&
                             IsText(table.first_row[column]);
    return Invalid("column ", column + 1, ": ", status.message(),
                   may_be_text ? "; a column of text is left out if there is a "
                                 "header, or with --id-column"
                               : "");
  }

  absl::Status StoreFeature(const Cell& cell, std::byte* out) const {
    AG_ASSIGN_OR_RETURN(const double value, ToDouble(cell));
    // Round to float32 first, so that a float32 that was printed as text gives
    // the same float16 or bfloat16 as the original number would.
    const auto single = static_cast<float>(value);
    return StoreFloat(std::isinf(single) ? value : single, dtype_, out);
  }

  const AttributeFile& file_;
  const RowLayout layout_;
  GraphBuilder& builder_;
  const DType dtype_;
  Labels labels_;
  Mutex mutex_;
  std::vector<AttributeRows::Piece> pieces_ ABSL_GUARDED_BY(mutex_);
  // The number of the first row with a missing value.
  Earliest<uint64_t> first_missing_ ABSL_GUARDED_BY(mutex_);
  std::vector<IdSuspects> suspects_ ABSL_GUARDED_BY(mutex_);  // One a block.
  // One for each of `layout_.texts`.
  std::vector<TextTally> tallies_ ABSL_GUARDED_BY(mutex_);
};

// Reads a .npy, AETHFEAT or AETHCOLM file. Returns nullopt for any other file.
absl::StatusOr<std::optional<Array>> ReadArrayFile(const Path& path) {
  if (StoredSize(path) == 0) return std::nullopt;
  AG_ASSIGN_OR_RETURN(const Buffer bytes, At(path.native(), MapFile(path)));
  if (Decoder(bytes).StartsWith("AETH")) return ReadColumnFile(path, {});
  if (!Decoder(bytes).StartsWith(kNpyMagic) && path.extension() != ".npy") {
    return std::nullopt;
  }
  return At(path.native(), ReadNpy(bytes));
}

// Opens a Parquet table with its first rows as its sample. Rows can be read
// only once, so those come from opening it a second time.
absl::StatusOr<std::shared_ptr<Table>> OpenParquetWithSample(
    const Path& path, const ImportOptions& options) {
  constexpr size_t kSampleRows = 40;
  AG_ASSIGN_OR_RETURN(const auto probe,
                      OpenArrowTable(path, options.open_parquet, true));
  AG_ASSIGN_OR_RETURN(const auto block, probe->Next());
  AG_ASSIGN_OR_RETURN(auto table,
                      OpenArrowTable(path, options.open_parquet, true));
  if (block == nullptr) return table;
  auto& sample = table->info.sample;
  // A bad row is reported when the table is read.
  block
      ->ForEachRow([&](Cells cells, uint64_t) {
        std::vector<std::string>& row = sample.emplace_back();
        for (const Cell& cell : cells) row.push_back(ToText(cell));
        return sample.size() < kSampleRows ? absl::OkStatus()
                                           : absl::CancelledError();
      })
      .IgnoreError();
  return table;
}

DialectHints HintsFor(const AttributeFile& file, const ImportOptions& options) {
  DialectHints hints = {
      .header = Header::kNo, .exact_tabs = true, .empty_rows = true};
  if (!file.node_type) return hints;
  hints.header = Header::kAuto;
  hints.is_header = [&options](const Fields& names) {
    const auto has = [&](const std::optional<std::string>& name) {
      return name && !IsNumber(*name) &&
             std::ranges::any_of(names, [&](std::string_view field) {
               return absl::EqualsIgnoreCase(field, *name);
             });
    };
    return RowLayout::IsHeader(names) || has(options.label_column) ||
           (options.id_column != "none" && has(options.id_column));
  };
  hints.separator = options.separator;
  hints.may_lack_separator = true;
  hints.comments = options.comments;
  return hints;
}

absl::StatusOr<RowLayout> LayoutOf(TableInfo& table, const AttributeFile& file,
                                   const ImportOptions& options) {
  if (!file.node_type) return RowLayout::Plain(table);
  const auto is_other = [&](const NodeFile& other) {
    return other.path != file.path;
  };
  return RowLayout::Choose(table, UseOf(file, options),
                           {options.id_column, options.label_column,
                            std::ranges::any_of(options.features, is_other) ||
                                std::ranges::any_of(options.labels, is_other)});
}

}  // namespace

absl::StatusOr<AttributeRows> ToAttributeRows(const AttributeFile& file,
                                              Array array,
                                              GraphBuilder& builder) {
  if (IsRagged(array.dtype)) {
    return Invalid(file.path.native(), ": it holds ", NameOf(array.dtype),
                   ", not numbers");
  }
  if (const std::optional<DType> dtype = TypeToRead(builder.options());
      dtype && !file.is_labels) {
    AG_ASSIGN_OR_RETURN(
        array, At(file.path.native(), ToFloats(array, *dtype, builder.job())));
  }
  AttributeRows rows = {{.name = file.path},
                        {file.attribute, array.dtype, array.row_shape()},
                        {{{}, array.rows(), array.data}},
                        /*has_ids=*/false,
                        file.is_labels};
  if (file.node_type) rows.doubts = Doubts::kNote;
  return rows;
}

absl::StatusOr<AttributeRows> ReadAttribute(const AttributeFile& file,
                                            GraphBuilder& builder) {
  const ImportOptions& options = builder.options();
  AG_ASSIGN_OR_RETURN(std::optional<Array> array, ReadArrayFile(file.path));
  if (array) return ToAttributeRows(file, *std::move(array), builder);
  AG_ASSIGN_OR_RETURN(const auto table,
                      IsParquet(file.path)
                          ? OpenParquetWithSample(file.path, options)
                          : OpenTextTable(file.path, HintsFor(file, options)));
  AG_ASSIGN_OR_RETURN(RowLayout layout, LayoutOf(table->info, file, options));
  if (layout.values.empty() && !layout.texts.empty()) {
    const auto& [column, example] = layout.texts.back();
    return Invalid(table->info.name,
                   ": there are no values, only text; column ",
                   ColumnLabel(table->info, column), " has ", Quote(example));
  }
  if (layout.values.empty()) return NoValues(table->info);
  return TableReader(file, std::move(layout), builder).Read(table);
}

}  // namespace aethergraph
