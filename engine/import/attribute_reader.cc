#include "engine/import/attribute_reader.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "engine/base/status.h"
#include "engine/formats/coding.h"
#include "engine/formats/column_file.h"
#include "engine/import/columns.h"
#include "engine/import/floats.h"
#include "engine/import/labels.h"
#include "engine/import/npy.h"
#include "engine/import/text_table.h"

namespace aethergraph {
namespace {

bool NamesIds(std::string_view name) {
  return IsNamed(name, "id node nodeid nodeidx vertex vertexid") ||
         absl::EndsWithIgnoreCase(name, "_id");
}
bool NamesLabels(std::string_view name) {
  return IsNamed(name, "label labels y class classid labelid target category");
}

bool IsHeader(const Fields& names) {
  return std::ranges::any_of(names, NamesIds) ||
         std::ranges::any_of(names, NamesLabels);
}

// Which cells of a row are what.
struct RowLayout {
  std::optional<size_t> id;
  std::vector<size_t> values;
  size_t width = 0;
};

RowLayout ByHeader(TableInfo& table, bool is_labels) {
  const std::vector<std::string>& names = table.names;
  RowLayout layout = {.width = names.size()};
  const auto find = [&](const auto& matches) {
    const auto found = std::ranges::find_if(names, matches);
    if (!layout.id && found != names.end()) layout.id = found - names.begin();
  };
  const auto is_index = [](std::string_view name) {
    return name.empty() || IsNamed(name, "index unnamed0");
  };
  find([](std::string_view name) { return IsNamed(name, "id node nodeid"); });
  find([&](const std::string& name) {
    return &name == names.data() && NamesIds(name) && !NamesLabels(name);
  });
  // A name such as paper_id comes after pandas' row numbers, if there are any.
  find([&](const std::string& name) {
    return is_index(names[0]) && &name == names.data() + 1 && NamesIds(name) &&
           !NamesLabels(name);
  });
  find(is_index);

  const bool chooses = is_labels && std::ranges::any_of(names, NamesLabels);
  std::vector<std::string> unread;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i == layout.id || is_index(names[i])) continue;
    if (chooses ? NamesLabels(names[i])
                : is_labels || !IsNamed(names[i], "label labels")) {
      layout.values.push_back(i);
    } else {
      unread.push_back(names[i]);
    }
  }
  if (!unread.empty()) table.notes.push_back("left out: " + QuoteSome(unread));
  return layout;
}

absl::StatusOr<RowLayout> ChooseLayout(TableInfo& table,
                                       const AttributeFile& file) {
  RowLayout layout = {.width = table.first_row.size()};
  if (table.names.empty()) {
    for (size_t i = 0; i < layout.width; ++i) layout.values.push_back(i);
  } else {
    layout = ByHeader(table, file.is_labels);
  }
  // Without a name to go by: a word before the values, or anything before one
  // label.
  if (file.node_type && !layout.id && !table.first_row.empty() &&
      layout.width > 1) {
    const bool is_pair = file.is_labels && layout.width == 2 &&
                         (table.names.empty() || !NamesLabels(table.names[0]));
    if (is_pair || (!ToDouble(table.first_row[0]).ok() &&
                    layout.values != std::vector<size_t>{0})) {
      layout.id = 0;
      std::erase(layout.values, 0);
      table.notes = {"the first column was read as the nodes' ids"};
    }
  }
  if (layout.values.empty())
    return Invalid(table.name, ": there are no values in the file");
  return layout;
}

bool CountsFromZero(std::span<const std::string> fields) {
  return std::ranges::equal(fields, std::views::iota(size_t{0}, fields.size()),
                            {}, {}, [](size_t i) { return absl::StrCat(i); });
}

class TableReader {
 public:
  TableReader(const AttributeFile& file, RowLayout layout,
              GraphBuilder& builder)
      : file_(file),
        layout_(std::move(layout)),
        builder_(builder),
        dtype_(builder.options().feature_dtype.value_or(DType::kFloat32)) {}

  absl::StatusOr<AttributeRows> Read(const std::shared_ptr<Table>& table) && {
    Job& job = builder_.job();
    job.Begin(file_.is_labels ? "reading labels" : "reading features",
              table->info.size);
    AG_RETURN_IF_ERROR(ScanTables(
        1, [&](size_t) { return table; },
        [&](const Scanned& scanned) { return ReadBlock(scanned); }, job));
    std::ranges::sort(pieces_, {}, &AttributeRows::Piece::position);
    AttributeRows rows = {table->info,
                          {file_.attribute, dtype_, {layout_.values.size()}},
                          std::move(pieces_),
                          layout_.id.has_value(),
                          file_.is_labels};
    rows.may_have_header = file_.node_type && !rows.has_ids &&
                           rows.table.names.empty() &&
                           CountsFromZero(rows.table.first_row);
    if (first_missing_.value) {
      rows.table.notes.push_back(
          absl::StrCat(rows.table.unit, " ", *first_missing_.value,
                       " is the first with a missing value; those are NaN"));
    }
    if (file_.is_labels) AG_RETURN_IF_ERROR(labels_.Finish(rows));
    return rows;
  }

 private:
  absl::Status ReadBlock(const Scanned& scanned) {
    const uint32_t type = file_.node_type.value_or(0);
    Numbering::Tokens ids(builder_.numbering(type), Numbering::Role::kNode,
                          scanned);
    Labels::Values labels(labels_, scanned);
    std::vector<uint64_t> numbers;
    std::vector<std::byte> features;
    Earliest<uint64_t> missing;
    AG_RETURN_IF_ERROR(scanned.block.ForEachRow([&](Cells cells, uint64_t row) {
      // Under a header, or beside an id, a short row lacks its last values.
      const bool may_be_short =
          !scanned.table.names.empty() || (file_.is_labels && layout_.id);
      if (cells.size() > layout_.width ||
          (cells.size() < layout_.width && !may_be_short)) {
        return Invalid("expected ", layout_.width, " fields, but there are ",
                       cells.size());
      }
      const auto cell = [&](size_t i) {
        return i < cells.size() ? cells[i] : Cell();
      };
      numbers.push_back(row);
      if (layout_.id) AG_RETURN_IF_ERROR(ids.Add(cell(*layout_.id), row));
      if (!file_.is_labels)
        features.resize(numbers.size() * layout_.values.size() *
                        SizeOf(dtype_));
      for (size_t left = layout_.values.size();
           const size_t i : layout_.values) {
        const absl::Status status =
            file_.is_labels
                ? labels.Add(cell(i), row)
                : Store(cell(i),
                        &features[features.size() - left-- * SizeOf(dtype_)]);
        if (!status.ok()) return At(absl::StrCat("column ", i + 1), status);
        if (!file_.is_labels && IsMissing(cell(i)))
          missing.Offer({row, {0, row}});
      }
      return absl::OkStatus();
    }));
    if (numbers.empty()) return absl::OkStatus();

    AttributeRows::Piece piece = {scanned.position(), numbers.size(), {}};
    Slabs& slabs = builder_.slabs();
    AG_ASSIGN_OR_RETURN(piece.values, file_.is_labels
                                          ? std::move(labels).Keep(slabs)
                                          : slabs.Keep(features));
    if (layout_.id) {
      AG_ASSIGN_OR_RETURN(const std::vector<NodeId> tokens,
                          std::move(ids).Finish());
      AG_ASSIGN_OR_RETURN(piece.nodes, builder_.KeepTokens(type, tokens));
      AG_ASSIGN_OR_RETURN(piece.numbers, slabs.Keep(numbers));
    }
    const std::scoped_lock lock(mutex_);
    pieces_.push_back(std::move(piece));
    first_missing_.Offer(missing);
    return absl::OkStatus();
  }

  absl::Status Store(const Cell& cell, std::byte* out) const {
    AG_ASSIGN_OR_RETURN(const double value, ToDouble(cell));
    // Through float32, so that a printed float32 rounds as the number did.
    const auto single = static_cast<float>(value);
    return StoreFloat(std::isinf(single) ? value : single, dtype_, out);
  }

  const AttributeFile& file_;
  const RowLayout layout_;
  GraphBuilder& builder_;
  const DType dtype_;
  Labels labels_;
  std::mutex mutex_;
  std::vector<AttributeRows::Piece> pieces_;
  Earliest<uint64_t> first_missing_;
};

// Nothing if it is not a file of one array.
absl::StatusOr<std::optional<Array>> ReadArrayFile(const Path& path) {
  if (StoredSize(path) == 0) return std::nullopt;
  AG_ASSIGN_OR_RETURN(const Buffer bytes, At(path.native(), MapFile(path)));
  if (Decoder(bytes).StartsWith("AETH")) return ReadColumnFile(path, {});
  if (!Decoder(bytes).StartsWith(kNpyMagic) && path.extension() != ".npy")
    return std::nullopt;
  return At(path.native(), ReadNpy(bytes));
}

}  // namespace

absl::StatusOr<AttributeRows> ReadAttribute(const AttributeFile& file,
                                            GraphBuilder& builder) {
  const ImportOptions& options = builder.options();
  AG_ASSIGN_OR_RETURN(std::optional<Array> array, ReadArrayFile(file.path));
  if (array) {
    if (options.feature_dtype && !file.is_labels) {
      AG_ASSIGN_OR_RETURN(
          *array, At(file.path.native(),
                     ToFloats(*array, *options.feature_dtype, builder.job())));
    }
    return AttributeRows{{.name = file.path},
                         {file.attribute, array->dtype, array->row_shape()},
                         {{{}, array->rows(), array->data}}};
  }
  const DialectHints hints = {file.node_type ? Header::kAuto : Header::kNo,
                              IsHeader, true};
  AG_ASSIGN_OR_RETURN(
      const auto table,
      IsParquet(file.path)
          ? OpenArrowTable(file.path, options.open_parquet, true)
          : OpenTextTable(file.path, hints));
  AG_ASSIGN_OR_RETURN(RowLayout layout, ChooseLayout(table->info, file));
  return TableReader(file, std::move(layout), builder).Read(table);
}

}  // namespace aethergraph
